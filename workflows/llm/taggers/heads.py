"""The learnt layers at work: a CRF for the tagged fields, and two classifiers for the choices.

One classifier looks for the few words that decide a choice, as "pub" does. The other judges the text as a whole, which
suits a topic. Cross-validation decides how much each counts for each field.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor

from workflows.llm.taggers.chain import Array, CandidateSpan, candidates_in, label_parts
from workflows.llm.taggers.fields import Fields
from workflows.llm.taggers.linear import LayerInputs, Weights
from workflows.llm.taggers.sample import Sample

Heads: TypeAlias = dict[str, Weights]
"""`crf` and each of `CLASSIFIERS`, as far as the schema needs them."""
CLASSIFIERS = {"by_words": Sample.by_words, "as_a_whole": Sample.as_a_whole}

LONG_TEXT = 512  # Words. Of a longer text, the encoder may read only the likely passages.
_OPENING, _MARGIN = 128, 32  # Words.
_EACH_FIELD, _POSSIBLE = 3, 0.02


@dataclass
class Prediction:
    candidates: list[CandidateSpan] = field(default_factory=list)
    logits: list[Array] = field(default_factory=list)
    """For each choice, a row from each classifier."""
    cues: list[int] = field(default_factory=list)
    """The word that speaks most for each value of each choice."""


def label_scores(inputs: LayerInputs, weights: Weights) -> Tensor:
    parts = torch.from_numpy(label_parts(len(weights["transitions"]) // 4))
    return (inputs.scores(weights) + weights["bias"]) @ parts


def choice_logits(scores: Tensor, sizes: Sequence[int], mentions: Tensor, weights: Weights, fields: Fields) -> Tensor:
    """A value's logit is the soft maximum of its `scores` over a text's words. No words speak for null."""
    owners = torch.arange(len(sizes)).repeat_interleave(torch.tensor(sizes))
    totals = torch.full((len(sizes), scores.shape[1]), 1e-20).index_add(0, owners, scores.clamp(-40, 40).exp())
    is_value = torch.tensor([one is not None for choice in fields.choices for one in choice.values])
    return totals.log() * is_value + mentions @ weights["by_mention"] + weights["bias"]


@torch.no_grad()
def predict(heads: Heads, sample: Sample, fields: Fields) -> Prediction:
    prediction = Prediction()
    if fields.tagged and len(sample.read):
        crf, read = heads["crf"], sample.read.tolist()
        scores = label_scores(LayerInputs([sample.features], [sample.vectors], crf["keys"]), crf)
        found = candidates_in(scores.numpy(), sample.allowed, crf["transitions"].numpy())
        prediction.candidates = [one._replace(start=read[one.start], end=read[one.end - 1] + 1) for one in found]
    if fields.choices:
        logits = []
        for name, view in CLASSIFIERS.items():
            terms, vectors = view(sample)
            scores = LayerInputs([terms], [vectors], heads[name]["keys"]).scores(heads[name])
            logits.append(choice_logits(scores, [len(scores)], sample.mentions[None], heads[name], fields))
            prediction.cues += sample.read[scores.argmax(0).numpy()].tolist() if len(scores) > 1 else []
        prediction.logits = [one.numpy() for one in torch.cat(logits).split([len(c.values) for c in fields.choices], 1)]
    return prediction


def likely_passages(sample: Sample, prediction: Prediction) -> Array:
    """Which of a long text's words are worth the encoder's time, given the prediction of the CRF alone."""
    is_kept, taken = np.arange(len(sample.words)) < _OPENING, dict[int, list[int]]()
    places = [(at, at + 1) for at in prediction.cues]
    for one in sorted(prediction.candidates, key=lambda one: -one.probability):
        starts = taken.setdefault(one.field, [])
        if one.probability > _POSSIBLE or len(starts) < _EACH_FIELD:
            starts += [one.start] if all(abs(one.start - at) > _MARGIN for at in starts) else []
            places.append((one.start, one.end))
    for start, end in places:
        is_kept[max(start - _MARGIN, 0) : end + _MARGIN] = True
    return is_kept
