"""The method `lora`: training an adapter into a folder, and scoring it beside its base model."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workflows.batch.row import BatchRow
from workflows.engine.config import ModelConfig
from workflows.engine.instances import tokenizer_of, window_of
from workflows.engine.learnt import TAGGER, Base, LearntPrompt, Manifest, TaggerFields
from workflows.engine.model import loading
from workflows.engine.model.lora import digest_of
from workflows.learn import folder
from workflows.learn.dataset import Dataset
from workflows.learn.inference import extract_all
from workflows.learn.methods.batches import TrainingBatches
from workflows.learn.options import CheckedOptions, StartProgress
from workflows.llm.taggers.crf import Tagger, labelled
from workflows.shape.shape import Shape


@dataclass
class AdapterTraining:
    shape: Shape[Any]
    base: ModelConfig
    options: CheckedOptions

    def train(self, examples: Dataset, draft: Path, progress: StartProgress, check: Callable[[], None]) -> Dataset:
        """Fills `draft`, and returns the examples that could be used. `check` may raise to stop after a step."""
        from workflows.learn.methods import lora  # peft takes seconds to import.

        model, tokenizer = loading.read_weights(self.base)
        model.name_or_path = model.config.name_or_path = self.base.source  # What peft notes as the base.
        prompt, seed = LearntPrompt(system=self.options.instructions or ""), self.options.seed
        batches = TrainingBatches(self.shape, prompt, examples, tokenizer_of(model, tokenizer), window_of(model))
        used, epochs = [example for example, _ in batches.usable], self.options.epochs or batches.epochs
        tick = progress(steps := batches.count_steps(epochs))

        def on_step() -> None:
            check()
            tick()

        lora.train(model, batches.steps(epochs, seed), steps, seed, draft, on_step)
        manifest = Manifest(
            base=Base(source=self.base.source, digest=digest_of(loading.fetch(self.base.source))),
            json_schema=self.shape.json_schema,
            prompt=prompt,
            training={"epochs": epochs, "steps": steps, "rank": lora.RANK, "seed": seed},
        )
        if saved := Tagger([labelled(example.text, example.reply) for example in used]).saved():
            manifest.tagger = TaggerFields(names=saved[0], joined=saved[1])
            (draft / TAGGER).write_bytes(saved[2])
        folder.write_manifest(draft, manifest)
        return used

    async def results(
        self, draft: Path, trained_on: Dataset, held_back: Dataset, progress: StartProgress
    ) -> tuple[list[BatchRow], list[BatchRow]]:
        """Those of the base model with examples in its prompt, and of the adapter, loaded as a user will load it."""
        texts, tick = [example.text for example in held_back], progress(2 * len(held_back))
        after = await extract_all(self.base.model_copy(update={"source": str(draft)}), texts, tick, schema=self.shape)
        prompt: dict[str, Any] = {
            "instructions": self.options.instructions,
            "examples": [one.as_line() for one in trained_on],
        }
        return await extract_all(self.base, texts, tick, schema=self.shape, **prompt), after
