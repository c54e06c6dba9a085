"""python -m workflows.doctor"""

import os
import platform
import sys
from collections.abc import Sequence
from importlib.metadata import PackageNotFoundError, version

from workflows.cli.shared.command import FAILED, Parser, command
from workflows.core import settings
from workflows.core.errors import one_line
from workflows.doctor.nvidia import NvidiaCard, nvidia_cards, torch_build


@command
def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser(
        "doctor",
        "Say what hardware torch sees, which model `auto` takes and why, and how to fix a GPU that is not used.\n"
        "No weights are downloaded without --check. The exit code is 1 if something needs fixing.",
    )
    parser.add_argument(
        "--check",
        nargs="?",
        const=settings.default_model(),
        metavar="MODEL",
        help="also load the model, compare the fast GPU path with the plain one, and time both",
    )
    args = parser.parse_args(argv)
    print(f"Python {platform.python_version()} on {platform.system()} {platform.machine()}")
    print(_versions(["torch", "transformers"]), flush=True)
    passed = [_report_hardware(), _report_models()]
    if args.check is not None:
        _report_builds()
        passed.append(_report_check(args.check))
    return 0 if all(passed) else FAILED


def _versions(packages: list[str]) -> str:
    found = []
    for package in packages:
        try:
            found.append(f"{package} {version(package)}")
        except PackageNotFoundError:
            found.append(f"no {package}")
    return ", ".join(found)


def _report_builds() -> None:
    import torch

    from workflows.engine.model.linear import cpu_has

    print(f"\n{_versions(['tenon-workflows', 'llguidance', 'triton', 'accelerate', 'bitsandbytes'])}")
    features = [name for name in ("avx2", "avx512", "vnni", "avx512_bf16", "amx_tile") if cpu_has(name)]
    print(f"Threads: {torch.get_num_threads()}. The CPU has {', '.join(features) or 'no x86 vector instructions'}.")
    for card in nvidia_cards():
        print(f"{card.name}: compute capability {card.capability}, driver {card.driver}, CUDA {torch.version.cuda}")


def _report_check(asked: str) -> bool:
    from workflows.doctor.timing import time_passes
    from workflows.engine.instances import load
    from workflows.engine.masks import Mask
    from workflows.engine.model.placement import precision_on
    from workflows.engine.paged_runner import PagedRunner
    from workflows.llm.resolution import local_config

    config = local_config(asked)
    print(f"\nChecking {config.source}.", flush=True)
    loaded = load(config)[1]
    runner = loaded.engine.runner
    if not isinstance(runner, PagedRunner):
        print("The batched engine does not support this model, so it has no fast path to check.")
        return True
    devices = " and ".join(sorted(map(str, runner.network.devices)))
    precision = precision_on(config, runner.network.device.type)
    print(f"It runs on {devices} in {precision}, with a cache of {runner.capacity:,} tokens.")
    for verdict in runner.verdicts:
        print(verdict)
    if not runner.verdicts:
        print(f"The fast path is not used: {'it needs an NVIDIA GPU' if config.fast_gpu else 'fast_gpu is false'}.")
    no_grammar = Mask(None, loaded.tokenizer.real_tokens)
    fast_path = runner.fast_path
    if fast_path:
        print(f"The fast path {time_passes(runner, no_grammar)}.", flush=True)
    runner.fast_path = None
    try:
        print(f"The plain path {time_passes(runner, no_grammar)}.")
    finally:
        runner.fast_path = fast_path
    return not any(verdict.fault for verdict in runner.verdicts)


def _report_hardware() -> bool:
    import torch

    from workflows.engine.model.placement import GB, free_bytes

    print(f"\nCPU: {os.cpu_count()} cores, {free_bytes('cpu') / GB:.1f} GB of memory free")
    working = [_report_card(card) for card in range(torch.cuda.device_count() if torch.cuda.is_available() else 0)]
    if torch.backends.mps.is_available():
        print("GPU: Apple's, which shares that memory")
    elif not working:
        print("GPU: torch sees none")
    if any(working) or not (cards := nvidia_cards()):
        return all(working)
    names = ", ".join(dict.fromkeys(card.name for card in cards))
    print(f"\nnvidia-smi shows {names} with driver {cards[0].driver}, but torch cannot use it.\n{_remedy(cards)}")
    return False


def _report_card(card: int) -> bool:
    import torch

    from workflows.engine.model.placement import GB, is_out_of_memory

    try:
        # torch also lists a card for which it was built with no kernels.
        torch.ones(1, device=f"cuda:{card}").add(1).item()
        free, total = torch.cuda.mem_get_info(card)
        print(f"GPU cuda:{card}: {torch.cuda.get_device_name(card)}, {free / GB:.1f} of {total / GB:.1f} GB free")
    except RuntimeError as error:
        print(f"GPU cuda:{card}: {'full' if is_out_of_memory(error) else one_line(error, 120)}")
        return is_out_of_memory(error)
    return True


def _remedy(cards: list[NvidiaCard]) -> str:
    import torch

    if (build := torch_build(cards)) is None:
        if all(card.capability and card.capability < 5 for card in cards):
            return "This card is too old for torch. Tenon will use the CPU."
        return "Update the NVIDIA driver to version 580 or newer, then run this command again."
    if f"cu{(torch.version.cuda or '').replace('.', '')}" != build:
        release = torch.__version__.partition("+")[0]
        return (
            f"This torch is built for {f'CUDA {torch.version.cuda}' if torch.version.cuda else 'the CPU only'}. "
            f"Install the build for this card and driver:\n  {sys.executable} -m pip install torch=={release}+{build} "
            f"--index-url https://download.pytorch.org/whl/{build}"
        )
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return f'CUDA_VISIBLE_DEVICES is "{visible}", which may hide the card. Unset it.'
    return "The build of torch suits the driver. If the driver was updated lately, restart the machine."


def _report_models() -> bool:
    from workflows.engine.config import load_catalog
    from workflows.engine.model.loading import base_of, download_size
    from workflows.engine.model.placement import GB, place, precision_on
    from workflows.llm.resolution import first_usable

    catalog = load_catalog()
    own = settings.models_file()
    print(f"\nYour models.yaml: {own}{'' if own.is_file() else ' (there is none)'}")
    if (named := settings.default_model()) != "auto":
        print(f"TENON_MODEL is {named}, so `auto` is used only where you ask for it.")
    name, passed = first_usable(catalog, download=False)
    for other, reason in passed.items():
        print(f"`auto` passes over {other}: {reason}")
    if name is None:
        print("`auto` has no model left. Free some memory, set HF_ENDPOINT to a mirror, or name a model with --model.")
        return named != "auto"
    if (config := catalog.find(name)).is_remote:
        print(f"`auto` takes {name}, which is on a server.")
        return True
    where, size = place(config), download_size(base_of(config))
    precision = precision_on(config, "cpu" if where.gpu_shortfall else config.device)
    notes = [
        f"`auto` takes {name}, on {where} in {precision}.",
        where.gpu_shortfall and f"It is not on a GPU because it {where.gpu_shortfall}.",
        f"Its first use downloads {size / GB:.1f} GB." if size else "It is already on this machine.",
        config.warning,
    ]
    print(*filter(None, notes))
    return True
