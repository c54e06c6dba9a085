"""A learnt tagger: its fields, its layers and its encoder, and the files that they are kept in."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import safetensors.torch

from workflows.core.errors import ModelLoadError
from workflows.engine.config import ModelConfig
from workflows.engine.learnt import FIELDS, HEADS, LearntModel
from workflows.engine.model.loading import base_of
from workflows.llm.taggers.encoder import Encoder, load_encoder
from workflows.llm.taggers.fields import Fields
from workflows.llm.taggers.heads import LONG_TEXT, Heads, Prediction, likely_passages, predict
from workflows.llm.taggers.linear import Weights
from workflows.llm.taggers.sample import Sample


@dataclass
class TaggerModel:
    fields: Fields
    heads: Heads
    encoder: Encoder | None = None
    scaling: Weights = field(default_factory=dict)
    """The `mean` and the `spread` of the encoder's vectors."""
    skimming: Heads = field(default_factory=dict)
    """Layers that need no encoder. If there are any, they choose which passages of a long text it reads."""

    def predict(self, samples: Sequence[Sample]) -> list[Prediction]:
        if self.encoder is not None:
            read = [self._skimmed(one) for one in samples]
            vectors = self.encoder.vectors([(one.words, one.read) for one in read])
            samples = [scaled(replace(one, vectors=own), self.scaling) for one, own in zip(read, vectors, strict=True)]
        return [predict(self.heads, one, self.fields) for one in samples]

    def _skimmed(self, sample: Sample) -> Sample:
        if not self.skimming or len(sample.words) <= LONG_TEXT:
            return sample
        return sample.excerpt(likely_passages(sample, predict(self.skimming, sample, self.fields)))

    def save(self, folder: Path) -> None:
        groups = {"heads": self.heads, "skimming": self.skimming, "encoder": {"scaling": self.scaling}}
        tensors = {
            f"{group}.{layer}.{name}": tensor.contiguous()
            for group, layers in groups.items()
            for layer, weights in layers.items()
            for name, tensor in weights.items()
        }
        (folder / HEADS).write_bytes(safetensors.torch.save(tensors))
        (folder / FIELDS).write_text(self.fields.model_dump_json(indent=2), "utf-8")

    @classmethod
    def load(cls, learnt: LearntModel, config: ModelConfig) -> Self:
        groups: dict[str, Heads] = {"heads": {}, "skimming": {}, "encoder": {"scaling": {}}}
        for key, tensor in safetensors.torch.load(learnt.checked(HEADS)).items():
            group, layer, name = key.split(".")
            groups[group].setdefault(layer, {})[name] = tensor
        fields, encoder = Fields.model_validate_json(learnt.checked(FIELDS)), None
        if (base := learnt.manifest.base) is not None:
            encoder = load_encoder(config.model_copy(update={"source": base_of(config)}))
            if encoder.digest != base.digest:
                raise ModelLoadError(base.mismatch(learnt.folder, encoder.source))
        return cls(fields, groups["heads"], encoder, groups["encoder"]["scaling"], groups["skimming"])


def scaled(sample: Sample, scaling: Weights) -> Sample:
    """A few of an encoder's dimensions are far larger than the rest. Afterwards all weigh the same."""
    return replace(sample, vectors=((sample.vectors - scaling["mean"]) / scaling["spread"]).half())
