"""Fitting a tagger's layers by L-BFGS. A hundred examples take about a second, so each fold can have its own."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from workflows.core import pointer
from workflows.learn.methods.alignment import Alignment
from workflows.learn.methods.fields import values_at
from workflows.llm.taggers.chain import Array, Chains, label_parts
from workflows.llm.taggers.fields import ChoiceField, Fields
from workflows.llm.taggers.heads import CLASSIFIERS, Heads, choice_logits, label_scores
from workflows.llm.taggers.linear import LayerInputs, Weights
from workflows.llm.taggers.sample import Sample

_PENALTY = 0.01  # On the square of each weight, before its scale.
# A kind of weight with a larger scale is penalised less and learnt sooner. These were chosen by cross-validation.
_SCALES = {
    "crf": {"by_feature": 0.5, "by_dimension": 5.0, "bias": 1.0, "transitions": 1.0},
    "by_words": {"by_feature": 0.5, "by_dimension": 3.0, "bias": 3.0, "by_mention": 3.0},
    "as_a_whole": {"by_feature": 0.5, "by_dimension": 10.0, "bias": 3.0, "by_mention": 3.0},
}
_STEPS = 36  # For a hundred examples. More examples get more.
_MOST_FEATURES = 50_000
_CHAIN = 48  # Words. All texts are joined and cut into chains of this length, which then need no padding.


@dataclass(frozen=True)
class LabelledSample:
    sample: Sample
    expected: Any
    alignment: Alignment
    unlabelled: Collection[str]

    def choice(self, field: ChoiceField) -> int:
        """The index of its value. Where it has none to give, this is the index that torch ignores."""
        values = [one for one in values_at(self.expected, field.place) if one in field.values] or [None]
        if values[0] not in field.values or pointer.within_any(field.place, self.unlabelled):
            return -100
        return field.values.index(values[0])


def fit(examples: Sequence[LabelledSample], fields: Fields, check: Callable[[], None]) -> Heads:
    """`check` is called at each step, and may raise to stop."""
    steps = round(_STEPS * max(len(examples) / 100, 1) ** 0.25)
    heads = {"crf": _fit_crf(examples, len(fields.tagged), steps, check)} if fields.tagged else {}
    return heads | {
        name: _fit_classifier(name, examples, fields, steps, check) for name in CLASSIFIERS if fields.choices
    }


class _Layer:
    def __init__(
        self, name: str, hashes: Sequence[Array], vectors: Sequence[Tensor], outputs: int, **others: tuple[int, ...]
    ) -> None:
        keys, texts = np.unique(np.concatenate([[0], *(np.unique(one) for one in hashes)]), return_counts=True)
        self._keys = torch.from_numpy(np.sort(keys[np.argsort(-texts, stable=True)[:_MOST_FEATURES]]).astype(np.int64))
        self.inputs, self._scales = LayerInputs(hashes, vectors, self._keys), _SCALES[name]
        sizes = {"by_feature": (len(self._keys), outputs), "by_dimension": (vectors[0].shape[1], outputs)}
        self._learnt = {
            name: torch.zeros(size, requires_grad=True)
            for name, size in (sizes | {"bias": (outputs,)} | others).items()
        }

    def weights(self) -> Weights:
        return {name: one * self._scales[name] for name, one in self._learnt.items()} | {"keys": self._keys}

    def minimise(self, loss: Callable[[Weights], Tensor], steps: int, check: Callable[[], None]) -> Weights:
        learnt = [one for one in self._learnt.values() if one.numel()]
        optimizer = torch.optim.LBFGS(learnt, max_iter=steps, history_size=6, line_search_fn="strong_wolfe")

        def evaluate() -> Tensor:
            check()
            optimizer.zero_grad()
            total = loss(self.weights()) + _PENALTY * sum(one.square().sum() for one in learnt)
            total.backward()
            return total.detach()

        optimizer.step(evaluate)
        return {name: one.detach() for name, one in self.weights().items()}


def _fit_crf(examples: Sequence[LabelledSample], fields: int, steps: int, check: Callable[[], None]) -> Weights:
    samples, labels = [one.sample for one in examples], 4 * fields + 1
    starts = list(accumulate((len(one.read) + 1 for one in samples), initial=1))

    def joined(parts: list[Any], gap: Any) -> list[Any]:
        """Each text between two rows that are outside any value, and more of those to fill the last chain."""
        return [gap, *(one for part in parts for one in (part, gap)), *[gap] * (-starts[-1] % _CHAIN)]

    def chained(masks: list[Array]) -> Array:
        rows: Array = np.concatenate(joined(masks, np.arange(labels)[None] == 0))
        return rows.reshape(-1, _CHAIN, labels).swapaxes(0, 1)

    hashes = joined([one.features for one in samples], np.zeros((1, 1), np.uint32))
    vectors = joined([one.vectors for one in samples], torch.zeros(1, samples[0].vectors.shape[1]).half())
    layer = _Layer("crf", hashes, vectors, len(label_parts(fields)), transitions=(labels, labels))
    allowed = chained([one.allowed for one in samples])
    learnt = {field for one in examples for field in one.alignment.fields}
    wanted = chained([one.alignment.labels(one.sample, learnt) for one in examples])

    def scores_of(weights: Weights) -> Tensor:
        return label_scores(layer.inputs, weights).view(-1, _CHAIN, labels).transpose(0, 1)

    def loss(weights: Weights) -> Tensor:
        scores, moves = scores_of(weights), weights["transitions"]
        every, right = (Chains(scores.detach().numpy(), one, moves.detach().numpy()) for one in (allowed, wanted))
        # The forward-backward algorithm gives the gradient. This sum hands it to torch, and adds nothing to the loss.
        slope = (scores * torch.from_numpy(every.marginals - right.marginals).float()).sum()
        slope = slope + (moves * torch.from_numpy(every.transition_counts() - right.transition_counts()).float()).sum()
        return slope - slope.detach() + (every.log_partition - right.log_partition)

    if sum(one.alignment.is_ambiguous for one in examples) > len(examples) / 10:
        first = layer.minimise(loss, steps // 2, check)
        marginals = Chains(scores_of(first).numpy(), allowed, first["transitions"].numpy()).marginals
        rows = np.split(marginals.swapaxes(0, 1).reshape(-1, labels), starts)[1:]
        wanted = chained(
            [one.alignment.labels(one.sample, learnt, own) for one, own in zip(examples, rows, strict=False)]
        )
    return layer.minimise(loss, steps, check)


def _fit_classifier(
    name: str, examples: Sequence[LabelledSample], fields: Fields, steps: int, check: Callable[[], None]
) -> Weights:
    hashes, vectors = zip(*(CLASSIFIERS[name](one.sample) for one in examples), strict=True)
    counts, sizes = [len(one.values) for one in fields.choices], [len(one) for one in hashes]
    layer = _Layer(name, hashes, vectors, sum(counts), by_mention=(2,))
    mentions = torch.stack([one.sample.mentions for one in examples])
    wanted = torch.tensor([[one.choice(choice) for one in examples] for choice in fields.choices])

    def loss(weights: Weights) -> Tensor:
        logits = choice_logits(layer.inputs.scores(weights), sizes, mentions, weights, fields).split(counts, 1)
        return torch.stack([cross_entropy(*pair, reduction="sum") for pair in zip(logits, wanted, strict=True)]).sum()

    return layer.minimise(loss, steps, check)
