"""One adapter's making: its options, and the work of each step."""

import asyncio
import logging
import os
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypedDict

from workflows.core import settings
from workflows.core.errors import ModelError, ModelLoadError, UsageError
from workflows.engine.adapter import TAGGER, Base, Calibration, LearntPrompt, Manifest, TaggerFields, adapter_in
from workflows.engine.config import ModelConfig
from workflows.engine.instances import tokenizer_of, window_of
from workflows.engine.model import loading
from workflows.engine.model.lora import digest_of
from workflows.engine.model.placement import free_memory, is_out_of_memory
from workflows.extract.adapter import own_schema
from workflows.learn import folder
from workflows.learn.batches import TrainingBatches
from workflows.learn.calibration import score_held_back
from workflows.learn.dataset import Dataset, DatasetReader, Sources, check_count
from workflows.learn.inference import extract_all
from workflows.learn.methods.lora import RANK, train
from workflows.learn.report import LearningReport, Scores
from workflows.learn.teacher import confident_examples
from workflows.llm.registry import LLMLike
from workflows.llm.resolution import resolve
from workflows.llm.taggers.crf import Tagger, labelled
from workflows.review.export import examples_of
from workflows.runs.store import open_store
from workflows.shape.shape import Shape

log = logging.getLogger(__name__)

StartProgress = Callable[[int], Callable[[], None]]
"""Told how much there is to do, it gives the function to call, from any thread, as each part is done."""


class LearningOptions(TypedDict, total=False):
    llm: str | os.PathLike[str] | None
    """The model to train: a name in models.yaml, a hub id or a folder."""
    instructions: str | None
    """Words for the learnt prompt."""
    teacher: LLMLike
    """A model that labels the texts that have no label. With one, documents and strings are examples too."""
    teacher_confidence: float | None
    """The confidence that the teacher's result needs, in every field, to be kept."""
    from_review: bool | str
    """Also learn what the review queue has settled. Give True, or a store's URL."""
    column: str | None
    """A table's column that holds the text. The default is `text`."""
    sheet: str | None
    """A workbook's sheet. The default is the first that has the column."""
    encoding: str | None
    """The encoding of text files. By default it is detected."""
    epochs: int | None
    """Passes over the examples. By default it follows from their number."""
    hold_back: float
    """The share of examples to score on. The default is 0.15."""
    precision: float
    """The precision that the suggested threshold should reach. The default is 0.95."""
    seed: int
    """The same seed holds back the same examples and gives the same adapter."""
    overwrite: bool
    """Replace an adapter that is already in `out`."""


@dataclass
class LearningJob:
    shape: Shape[Any]
    out: Path
    llm: str | os.PathLike[str] | None = None
    instructions: str | None = None
    teacher: LLMLike = None
    teacher_confidence: float | None = None
    from_review: bool | str = False
    column: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    epochs: int | None = None
    hold_back: float = 0.15
    precision: float = 0.95
    seed: int = 0
    overwrite: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.llm, str | os.PathLike | None):
            raise UsageError("Give the model to train by its name or folder: training needs weights of its own.")
        if self.epochs is not None and not (isinstance(self.epochs, int) and self.epochs > 0):
            raise UsageError(f"epochs must be a whole number from 1 up, not {self.epochs!r}.")
        if not (isinstance(self.seed, int) and 0 <= self.seed < 2**63):
            raise UsageError(f"seed must be a whole number from 0 up, not {self.seed!r}.")
        for name, most in (("hold_back", 0.5), ("precision", 1), ("teacher_confidence", 1)):
            share = getattr(self, name)
            if share is not None and not (isinstance(share, int | float) and 0 <= share <= most):
                raise UsageError(f"{name} must lie between 0 and {most}, not {share!r}.")

    @cached_property
    def base(self) -> ModelConfig:
        name, config = resolve(settings.default_model() if self.llm is None else os.fspath(self.llm), quantized=False)
        if config.is_remote:
            raise ModelLoadError(f'"{name}" is a server. Training needs weights on this machine.')
        if config.quantization:
            raise ModelLoadError(f'"{name}" is quantized. Training needs a model with full weights.')
        if (adapter := adapter_in(config.source)) is not None:
            raise ModelLoadError(
                f"{name} is an adapter. Train its base, {adapter.manifest.base.source}, on the old and new examples."
            )
        own = Path(config.source).expanduser()
        source, dtype = str(own.resolve()) if own.is_dir() else config.source, config.dtype.replace("int8", "auto")
        return config.model_copy(update={"source": source, "dtype": dtype})

    def read(self, examples: Sources) -> tuple[Dataset, list[str]]:
        """Whatever can be refused is refused here, before any slow work."""
        folder.check_out(self.out, self.overwrite)
        reader = DatasetReader(self.shape, self.column or "text", self.sheet, self.encoding, self.teacher is not None)
        reader.read(examples)
        if self.from_review:
            settled = examples_of(open_store(None if self.from_review is True else self.from_review), None, self.shape)
            log.info("The review queue has %d settled examples of this schema.", len(settled.lines))
            reader.read(settled.lines)
        found = reader.finish()
        loading.fetch(self.base.source)
        return found

    async def label(self, texts: list[str], known: Dataset, progress: StartProgress) -> Dataset:
        """The examples that people labelled go into the teacher's prompt."""
        options = {} if self._teacher_has_learnt() else self._prompt(known)
        records = await extract_all(self.teacher, texts, progress(len(texts)), schema=self.shape, **options)
        examples = known + confident_examples(records, self.shape, self.teacher_confidence)
        check_count(len(examples), "confident examples")
        return examples

    def _teacher_has_learnt(self) -> bool:
        return own_schema(self.teacher) is not None

    def _prompt(self, examples: Dataset) -> dict[str, Any]:
        return {"instructions": self.instructions, "examples": [dict(example) for example in examples]}

    async def train(self, examples: Dataset, draft: Path, progress: StartProgress) -> Dataset:
        """Fills `draft`, and returns the examples that could be used. Cancelling it stops training after its step."""
        stop = threading.Event()
        training = asyncio.ensure_future(asyncio.to_thread(self._train, examples, draft, progress, stop))
        try:
            return await asyncio.shield(training)
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            raise ModelError("Training ran out of memory. Use a smaller model or shorter examples.") from None
        finally:
            stop.set()
            training.add_done_callback(lambda done: done.cancelled() or done.exception())
            free_memory()

    def _train(self, examples: Dataset, draft: Path, progress: StartProgress, stop: threading.Event) -> Dataset:
        model, tokenizer = loading.read_weights(self.base)
        model.name_or_path = model.config.name_or_path = self.base.source  # What peft notes as the base.
        prompt = LearntPrompt(system=self.instructions or "")
        batches = TrainingBatches(self.shape, prompt, examples, tokenizer_of(model, tokenizer), window_of(model))
        used, epochs = [example for example, _ in batches.usable], self.epochs or batches.epochs
        tick = progress(steps := batches.count_steps(epochs))

        def on_step() -> None:
            if stop.is_set():
                raise InterruptedError
            tick()

        train(model, batches.steps(epochs, self.seed), steps, self.seed, draft, on_step)
        manifest = Manifest(
            base=Base(source=self.base.source, digest=digest_of(loading.fetch(self.base.source))),
            json_schema=self.shape.json_schema,
            prompt=prompt,
            training={"epochs": epochs, "steps": steps, "rank": RANK, "seed": self.seed},
        )
        if saved := Tagger([labelled(example.text, example.reply) for example in used]).saved():
            manifest.tagger = TaggerFields(names=saved[0], joined=saved[1])
            (draft / TAGGER).write_bytes(saved[2])
        folder.write_manifest(draft, manifest)
        return used

    async def score(
        self, draft: Path, trained_on: Dataset, held_back: Dataset, progress: StartProgress
    ) -> tuple[Scores, Calibration]:
        """The adapter is loaded from its files, as a user will load it."""
        texts, tick = [example.text for example in held_back], progress(2 * len(held_back))
        after = await extract_all(self.base.model_copy(update={"source": str(draft)}), texts, tick, schema=self.shape)
        before = await extract_all(self.base, texts, tick, schema=self.shape, **self._prompt(trained_on))
        return score_held_back(held_back, before, after, trained_on, self.precision)

    def save(self, draft: Path, scores: Scores, calibration: Calibration) -> LearningReport:
        with folder.discarded_on_error(draft):
            adapter = adapter_in(draft)
            assert adapter is not None
            learnt = {"scores": scores.model_dump(), "calibration": calibration}
            folder.write_manifest(draft, adapter.manifest.model_copy(update=learnt))
        folder.publish(draft, self.out, self.overwrite)
        return LearningReport(folder=self.out, **dict(scores))
