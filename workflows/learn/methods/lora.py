"""LoRA training, on peft."""

import math
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.utils.checkpoint import checkpoint

from workflows.core.errors import ModelError
from workflows.engine.decoding.teacher_forcing import TrainingSequence
from workflows.engine.model.architectures import logits_scaling, unsupported_feature
from workflows.engine.model.placement import free_bytes

RANK = 16
_RATE = 1e-3  # For a model as wide as SmolLM2-135M. A wider one gets less.
_WIDTH = 576
_WARM_UP = 0.08
_PACKED_TOKENS = 512  # Short examples share a pass, with no padding.
_LOGITS_AT_ONCE = 256
_KEPT_A_TOKEN = 50  # Bytes of activations for each layer and each byte of the hidden state, roughly.


def train(
    model: Any, steps: Iterable[list[TrainingSequence]], count: int, seed: int, out: Path, on_step: Callable[[], None]
) -> None:
    """Writes a PEFT adapter into `out`. `model` is used up."""
    config = model.config.get_text_config()
    with torch.random.fork_rng(devices=[]):  # Adapters are initialised on the CPU.
        torch.default_generator.manual_seed(seed)
        lora = LoraConfig(r=RANK, lora_alpha=2 * RANK, target_modules="all-linear", task_type="CAUSAL_LM")
        adapted = get_peft_model(model, lora).train()
    learnt = [one for one in adapted.parameters() if one.requires_grad]
    rate = _RATE * min(math.sqrt(_WIDTH / config.hidden_size), 1.0)
    optimizer = torch.optim.AdamW(learnt, rate, betas=(0.9, 0.99), weight_decay=0.0, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / (_WARM_UP * count), 2 * (1 - step / count), 1.0)
    )
    room = free_bytes(str(model.device)) / 2
    for step in steps:
        for pack in _packs(step, _PACKED_TOKENS if unsupported_feature(config) is None else 0):
            _spare_memory(model, sum(len(one.tokens) for one in pack), room)
            (_loss(model, pack) / sum(len(one.judged) for one in step)).backward()
        if not torch.nn.utils.clip_grad_norm_(learnt, 1.0).isfinite():
            raise ModelError("Training overflowed. Set this model's dtype to bfloat16 or float32 in models.yaml.")
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
        on_step()
    adapted.save_pretrained(str(out), save_embedding_layers=False)


def _packs(step: list[TrainingSequence], most: int) -> Iterator[list[TrainingSequence]]:
    pack: list[TrainingSequence] = []
    for sequence in step:
        if pack and sum(len(one.tokens) for one in (*pack, sequence)) > most:
            yield pack
            pack = []
        pack.append(sequence)
    yield pack


def _spare_memory(model: Any, tokens: int, room: float) -> None:
    """Where a pass's activations would not fit, they are computed again for the backward pass instead of kept."""
    config = model.config.get_text_config()
    kept = tokens * config.num_hidden_layers * config.hidden_size * model.dtype.itemsize * _KEPT_A_TOKEN
    if kept > room:
        # transformers renamed it after 5.17.
        enable = getattr(model, "activation_checkpointing_enable", None) or model.gradient_checkpointing_enable
        enable({"use_reentrant": False})


def _loss(model: Any, pack: list[TrainingSequence]) -> Tensor:
    """transformers tells packed sequences apart by their positions, where there is no cache and no mask."""
    tokens: list[int] = []
    positions: list[int] = []
    judged: list[int] = []
    for sequence in pack:
        judged += [len(tokens) + at for at in sequence.judged]
        positions += range(len(sequence.tokens))
        tokens += sequence.tokens
    ids, places, at = (torch.tensor(one, device=model.device) for one in (tokens, positions, judged))
    states = model.base_model(input_ids=ids[None], position_ids=places[None], use_cache=False).last_hidden_state[0]

    def summed(some: Tensor) -> Tensor:
        logits = model.get_output_embeddings()(states[some.to(states.device) - 1]).float() / logits_scaling(
            model.config
        )
        return cross_entropy(logits, ids[some].to(logits.device), reduction="sum")

    if len(at) <= _LOGITS_AT_ONCE:
        return summed(at)
    return torch.stack([checkpoint(summed, some, use_reentrant=False) for some in at.split(_LOGITS_AT_ONCE)]).sum()
