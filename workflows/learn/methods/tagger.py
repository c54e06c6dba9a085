"""Training a tagger, with or without an encoder: cross-validation first, and then the model on all the examples."""

import logging
import math
import random
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from workflows.core.errors import ModelError, ReplyError
from workflows.core.scores import Counts, judge
from workflows.extract.labels.field_columns import FieldColumns
from workflows.learn.comparison import compared
from workflows.learn.dataset import Dataset
from workflows.learn.methods.alignment import Alignment
from workflows.learn.methods.heads import LabelledSample, fit
from workflows.learn.methods.tuning import tuned
from workflows.llm.taggers.decoding import decode, plain
from workflows.llm.taggers.encoder import Encoder
from workflows.llm.taggers.fields import Fields
from workflows.llm.taggers.heads import LONG_TEXT, Heads, Prediction, likely_passages, predict
from workflows.llm.taggers.model import TaggerModel, scaled
from workflows.llm.taggers.sample import Sample
from workflows.shape.quoted import ValueSource
from workflows.shape.shape import Shape

log = logging.getLogger(__name__)

MAX_WORDS = 300_000
"""Of all the examples, where a long text counts as a fifth of its words. It keeps training within about 4 GB."""
_MOST_SCORED = 500  # With more examples, only some of the folds are scored.
_TEXTS_AT_ONCE = 16
_MARGIN, _BLOCK, _OTHER_BLOCKS = 24, 48, 8
_WIDE_PLACES, _LIKE_FIGURES = 3, 2
_SKIMMING_RECALL = 0.9


@dataclass
class Trial:
    """One method's cross-validation. `model` has no layers yet."""

    model: TaggerModel
    examples: list[LabelledSample]
    predictions: dict[int, Prediction]
    f1: float


class HeldOutTagger:
    """It answers each scored example as the fold that had not seen it did."""

    def __init__(self, trial: Trial) -> None:
        self.fields = trial.model.fields
        self._by_text = {trial.examples[at].sample.words.text: one for at, one in trial.predictions.items()}

    def predict(self, samples: Sequence[Sample]) -> list[Prediction]:
        if not all(one.words.text in self._by_text for one in samples):
            raise ModelError("The example is too long to be read at once.")
        return [self._by_text[one.words.text] for one in samples]


class TaggerTraining:
    """`check` may raise to stop the work."""

    def __init__(
        self, shape: Shape[Any], fields: Fields, examples: Dataset, folds: int, seed: int, check: Callable[[], None]
    ) -> None:
        self._shape, self._fields, self._folds, self._seed, self._check = shape, fields, folds, seed, check
        self.examples: Dataset = []
        self._plain: list[LabelledSample] = []
        words = 0
        # People's labels are the better test and the better teacher, so they come first.
        for example in sorted(
            random.Random(seed).sample(examples, len(examples)), key=lambda one: bool(one.labelled_by)
        ):
            if words > MAX_WORDS and len(self.examples) >= 2 * folds:
                log.warning("Only %d of the examples are used: more would not fit in memory.", len(self.examples))
                break
            check()
            sample = Sample.of(ValueSource(example.text, cuts=True), fields, example.document)
            expected = example.as_in_text
            alignment = Alignment(sample.words, expected, fields.tagged, example.unlabelled)
            self.examples.append(example)
            self._plain.append(LabelledSample(sample, expected, alignment, example.unlabelled))
            words += max(min(len(sample.words), LONG_TEXT), len(sample.words) // 5)
        self._scored_folds = min(folds, math.ceil(_MOST_SCORED * folds / len(self.examples)))
        self.scored = [at for at in range(len(self.examples)) if at % folds < self._scored_folds]

    def steps(self, with_encoder: bool) -> int:
        """How often `tick` is called by the trials and `finish`."""
        encoding = math.ceil(len(self.examples) / _TEXTS_AT_ONCE) + self._scored_folds
        return self._scored_folds + 1 + with_encoder * encoding

    def try_crf(self, tick: Callable[[], None]) -> Trial:
        return self._cross_validate(TaggerModel(self._fields, {}), self._plain, tick)

    def try_encoder(self, encoder: Encoder, crf: Trial, tick: Callable[[], None]) -> Trial:
        skimming, examples = self._skimmed(crf)
        for start in range(0, len(examples), _TEXTS_AT_ONCE):
            self._check()
            some = examples[start : start + _TEXTS_AT_ONCE]
            for at, vectors in enumerate(encoder.vectors([(one.sample.words, one.sample.read) for one in some]), start):
                examples[at] = replace(examples[at], sample=replace(examples[at].sample, vectors=vectors.half()))
            tick()
        seen = torch.cat([one.sample.vectors[:LONG_TEXT] for one in examples[:_MOST_SCORED]]).float()
        spread = seen.std(0, correction=0)
        scaling = {"mean": seen.mean(0), "spread": (spread + spread.median() / 20 + 1e-6) * encoder.width**0.5}
        examples = [replace(one, sample=scaled(one.sample, scaling)) for one in examples]
        return self._cross_validate(TaggerModel(self._fields, {}, encoder, scaling, skimming), examples, tick)

    def finish(self, trial: Trial, tick: Callable[[], None]) -> TaggerModel:
        model = replace(trial.model, heads=self._fit(trial.examples))
        tick()
        return model

    def _fit(self, examples: list[LabelledSample]) -> Heads:
        rng = random.Random(self._seed)
        examples = [_shortened(one, rng) for one in examples]
        if self._fields.sees_page and self._fields.tagged:
            # A tagger that has always had the page finds little in a pasted text, or in a Word file.
            examples += [replace(one, sample=one.sample.without_page()) for one in examples[::2]]
        return fit(examples, self._fields, self._check)

    def _cross_validate(self, model: TaggerModel, examples: list[LabelledSample], tick: Callable[[], None]) -> Trial:
        predictions: dict[int, Prediction] = {}
        for fold in range(self._scored_folds):
            heads = self._fit([one for at, one in enumerate(examples) if at % self._folds != fold])
            for at in range(fold, len(examples), self._folds):
                predictions[at] = predict(heads, examples[at].sample, self._fields)
            tick()
        model = replace(model, fields=tuned(self._fields, [(examples[at], predictions[at]) for at in self.scored]))
        columns = FieldColumns(self._shape)
        total = Counts()
        for at in self.scored:
            value = plain(decode(examples[at].sample.words, predictions[at], model.fields, {}))
            value = self._converted(value, examples[at].sample.words.source)
            total = sum(judge(*compared(value, self.examples[at], columns))[1].values(), total)
        return Trial(model, examples, predictions, total.figures()["f1"] or 0.0)

    def _converted(self, value: Any, source: ValueSource) -> Any:
        """With numbers and dates in place of their words. None if it is not valid."""
        try:
            return self._shape.plain.check(self._shape.outline.as_written(value), source).data
        except ReplyError:
            return None

    def _skimmed(self, crf: Trial) -> tuple[Heads, list[LabelledSample]]:
        """Long texts are cut to their likely passages, if the CRF finds those that hold nearly all of the values."""
        examples, long = (
            list(self._plain),
            [at for at, one in enumerate(self._plain) if len(one.sample.words) > LONG_TEXT],
        )
        kept = {at: likely_passages(examples[at].sample, crf.predictions[at]) for at in long if at in crf.predictions}
        found = [
            any(is_kept[slice(*place)].all() for place in places)
            for at, is_kept in kept.items()
            for places in examples[at].alignment.places
        ]
        if len(kept) < self._folds or sum(found) < _SKIMMING_RECALL * len(found):
            return {}, examples
        heads = self._fit(self._plain)
        for at in long:
            sample = examples[at].sample
            is_kept = kept[at] if at in kept else likely_passages(sample, predict(heads, sample, self._fields))
            examples[at] = replace(examples[at], sample=sample.excerpt(is_kept))
        return heads, examples


def _shortened(example: LabelledSample, rng: random.Random) -> LabelledSample:
    """Most of a long text holds no value, and a few blocks of that teach as much as all. A choice may be anywhere."""
    sample = example.sample
    if len(sample.read) <= 2 * LONG_TEXT or len(sample.mentions):
        return example
    blocks = np.arange(len(sample.words)) // _BLOCK
    is_kept = np.isin(blocks, [0, 1, *rng.sample(range(blocks[-1]), _OTHER_BLOCKS)])
    for places in example.alignment.places:
        for number, (start, end) in enumerate(places):
            margin = _MARGIN if number < _WIDE_PLACES else 2
            is_kept[max(start - margin, 0) : end + margin] = True
    # The numbers and dates that are not wanted teach the most, but a table's rows all teach the same.
    seen: Counter[tuple[str, ...]] = Counter()
    stems = sample.words.stems
    for figures in sample.words.figures.values():
        for start, end in figures:
            context = (*stems[max(start - 2, 0) : start], *stems[end : end + 1])
            seen[context] += 1
            if seen[context] <= _LIKE_FIGURES:
                is_kept[max(start - 2, 0) : end + 2] = True
    return replace(example, sample=sample.excerpt(is_kept[sample.read]))
