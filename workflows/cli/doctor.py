"""python -m workflows.doctor"""

import os
import platform
import sys
from collections.abc import Sequence
from importlib.metadata import version

from workflows.cli.shared.command import FAILED, Parser, command
from workflows.core import settings
from workflows.core.errors import one_line
from workflows.doctor.nvidia import NvidiaCard, nvidia_cards, torch_build


@command
def main(argv: Sequence[str] | None = None) -> int:
    Parser(
        "doctor",
        "Say what hardware torch sees, which model `auto` takes and why, and how to fix a GPU that is not used.\n"
        "No weights are downloaded. The exit code is 1 if something needs fixing.",
    ).parse_args(argv)
    print(f"Python {platform.python_version()} on {platform.system()} {platform.machine()}")
    print(", ".join(f"{package} {version(package)}" for package in ("torch", "transformers")), flush=True)
    return 0 if all([_report_hardware(), _report_models()]) else FAILED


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
    from workflows.engine.model.placement import GB, place, precision_of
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
    precision = config.quantization or precision_of(
        config.model_copy(update={"device": "cpu"}) if where.gpu_shortfall else config
    )
    notes = [
        f"`auto` takes {name}, on {where} in {precision}.",
        where.gpu_shortfall and f"It is not on a GPU because it {where.gpu_shortfall}.",
        f"Its first use downloads {size / GB:.1f} GB." if size else "It is already on this machine.",
        config.warning,
    ]
    print(*filter(None, notes))
    return True
