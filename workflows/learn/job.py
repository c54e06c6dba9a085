"""One model's making: the work of each step of LearningWorkflow."""

import asyncio
import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from workflows.core.errors import ModelError, ModelLoadError, UsageError
from workflows.engine.config import ModelConfig
from workflows.engine.learnt import Base, Calibration, Manifest, learnt_model_in
from workflows.engine.model import loading
from workflows.engine.model.placement import free_memory, is_out_of_memory
from workflows.extract.evidence.thresholds import checked_thresholds
from workflows.extract.learnt import own_schema
from workflows.learn import folder
from workflows.learn.calibration import score
from workflows.learn.dataset import Dataset, DatasetReader, Sources, check_count
from workflows.learn.inference import extract_all
from workflows.learn.methods import pretrained
from workflows.learn.methods.adapter import AdapterTraining
from workflows.learn.methods.fields import UntaggableError, fields_of
from workflows.learn.methods.pretrained import OnDownload
from workflows.learn.methods.tagger import HeldOutTagger, TaggerTraining, Trial
from workflows.learn.options import CheckedOptions, StartProgress
from workflows.learn.report import LearningReport, Matching, Scores, field_name, with_training
from workflows.learn.teacher import confident_examples
from workflows.llm.taggers.backend import TaggerBackend
from workflows.llm.taggers.encoder import Encoder, load_encoder
from workflows.llm.taggers.fields import Fields
from workflows.review.export import examples_of
from workflows.runs.store import open_store
from workflows.shape.shape import Shape

log = logging.getLogger(__name__)

T = TypeVar("T")
_FOLDS, _MOST_FOLDS = 5, 10
_ENCODER_MARGIN = 0.01  # Of F1. A smaller lead is chance, and the encoder is several times slower.


@dataclass
class LearningJob:
    shape: Shape[Any]
    out: Path
    options: CheckedOptions

    def read(self, examples: Sources, progress: StartProgress) -> tuple[Dataset, list[str], Matching]:
        """The examples and the plain texts. Whatever can be refused is refused here, before any slow work."""
        options = self.options
        folder.check_out(self.out, options.overwrite)
        checked_thresholds(options.min_confidence, self.shape.outline)
        takes_texts = options.teacher is not None
        reader = DatasetReader(
            self.shape, options.column or "text", options.sheet, options.encoding, takes_texts, progress
        )
        reader.read(examples)
        if options.from_review:
            store = open_store(None if options.from_review is True else options.from_review)
            settled = examples_of(store, None, self.shape)
            log.info("The review queue has %d settled examples of this schema.", len(settled.lines))
            reader.read(settled.lines)
        labelled, texts = reader.finish()
        if options.model is not None:
            loading.download_size(pretrained.trainable(options.model).source)
        return labelled, texts, Matching.of(labelled, reader.unread)

    async def label(self, texts: list[str], known: Dataset, progress: StartProgress) -> Dataset:
        """The examples that people labelled go into the teacher's prompt, unless it has learnt its own."""
        teacher = self.options.teacher
        prompt: dict[str, Any] = {
            "instructions": self.options.instructions,
            "examples": [one.as_line() for one in known],
        }
        prompt = prompt if own_schema(teacher) is None else {}
        rows = await extract_all(teacher, texts, progress(len(texts)), schema=self.shape, **prompt)
        examples = known + confident_examples(rows, self.shape, self.options.teacher_confidence)
        check_count(len(examples), "confident examples")
        return examples

    def plan(self, examples: Dataset) -> Fields | str:
        """The fields for a tagger, or else the reason for LoRA."""
        if reason := self.options.why_lora:
            return reason
        try:
            return fields_of(self.shape, examples)
        except UntaggableError as error:
            if self.options.method == "auto":
                return str(error)
            raise UsageError(f"The method {self.options.method} cannot learn this: {error}. Use lora.") from None

    def base_for(self, examples: Dataset, on_download: OnDownload) -> str:
        """The name of LoRA's base model, which is then on this machine."""
        base = self.options.model or pretrained.first_base(pretrained.language_in([one.text for one in examples]))
        pretrained.download(pretrained.trainable(base).source, on_download)
        return base

    def adapter(self, base: str) -> AdapterTraining:
        return AdapterTraining(self.shape, pretrained.trainable(base), self.options)

    async def train_adapter(self, base: str, examples: Dataset, draft: Path, progress: StartProgress) -> Dataset:
        return await _in_thread(partial(self.adapter(base).train, examples, draft, progress))

    async def train_tagger(
        self, fields: Fields, examples: Dataset, draft: Path, progress: StartProgress, on_download: OnDownload
    ) -> tuple[Scores, Calibration]:
        """The folds' answers go through extraction itself, so that its checks and repairs count in the scores."""
        encoder, reason = await _in_thread(lambda check: self._encoder(fields, examples, on_download))
        train = partial(self._train_tagger, fields, examples, encoder, reason, draft, progress)
        training, trial, about = await _in_thread(train)
        scored = [training.examples[at] for at in training.scored]
        learnt = learnt_model_in(draft)
        assert learnt is not None
        backend = TaggerBackend(learnt, ModelConfig(source=str(draft)), HeldOutTagger(trial))
        rows = await extract_all(backend, [one.document or one.text for one in scored], schema=self.shape)
        unlearnt = list(map(field_name, fields.unlearnt))
        scores, calibration = await asyncio.to_thread(score, self.shape, scored, None, rows, self.options, unlearnt)
        return with_training(scores, training.examples, **about), calibration

    def _train_tagger(
        self,
        fields: Fields,
        examples: Dataset,
        encoder: Encoder | None,
        reason: str | None,
        draft: Path,
        progress: StartProgress,
        check: Callable[[], None],
    ) -> tuple[TaggerTraining, Trial, dict[str, Any]]:
        options = self.options
        folds = _FOLDS if options.hold_back is None else round(1 / max(options.hold_back, 1 / _MOST_FOLDS))
        training = TaggerTraining(self.shape, fields, examples, folds, options.seed, check)
        tick = progress(training.steps(with_encoder=encoder is not None))
        trials = {"crf": training.try_crf(tick)}
        if encoder is not None:
            trials["encoder"] = training.try_encoder(encoder, trials["crf"], tick)
        method = options.method
        if method == "auto":
            is_worth_it = "encoder" in trials and trials["encoder"].f1 > trials["crf"].f1 + _ENCODER_MARGIN
            method = "encoder" if is_worth_it else "crf"
        if reason is None and method == "encoder":
            reason = f"it scored {trials['encoder'].f1:.2f} against {trials['crf'].f1:.2f} for the CRF alone"
        elif reason is None:
            figures = f"{trials['crf'].f1:.2f} against {trials['encoder'].f1:.2f}"
            reason = f"it scored {figures} for the encoder, and is faster"
        model = training.finish(trials[method], tick)
        check()
        model.save(draft)
        base = model.encoder and Base(source=model.encoder.source, digest=model.encoder.digest)
        about = {"method": method, "base": base and base.source, "reason": reason, "folds": folds}
        candidates = {name: trial.f1 for name, trial in trials.items()}
        manifest = {"method": method, "base": base, "schema": self.shape.json_schema, "adjustments": ()}
        folder.write_manifest(draft, Manifest.model_validate(manifest | {"training": {"seed": options.seed}}))
        return training, trials[method], about | {"candidates": candidates}

    def _encoder(self, fields: Fields, examples: Dataset, on_download: OnDownload) -> tuple[Encoder | None, str | None]:
        """With the reason for the method, unless cross-validation is to choose it."""
        method, named = self.options.method, self.options.model
        if method == "crf":
            return None, "it was asked for"
        try:
            language = pretrained.language_in([one.text for one in examples])
            if named:
                config = pretrained.trainable(named)
                pretrained.download(config.source, on_download)
            else:
                config = pretrained.first_encoder(language, not fields.tagged, on_download)
        except ModelLoadError as error:
            if method == "encoder":
                raise
            log.warning("%s Only the CRF is tried.", error)
            return None, "no encoder could be fetched"
        return load_encoder(config), "it was asked for" if method == "encoder" else None

    def save(self, draft: Path, scores: Scores, calibration: Calibration) -> LearningReport:
        with folder.discarded_on_error(draft):
            model = learnt_model_in(draft)
            assert model is not None
            learnt = {
                "scores": scores.model_dump(exclude={"scored": True, "matching": {"unmatched", "left_out"}}),
                "calibration": calibration,
                "min_confidence": scores.threshold.by_field_name,
            }
            folder.write_manifest(draft, model.manifest.model_copy(update=learnt))
        folder.publish(draft, self.out, self.options.overwrite)
        return LearningReport(folder=self.out, **dict(scores))


async def _in_thread(work: Callable[[Callable[[], None]], T]) -> T:
    """`work` is given a function to call often, which raises once the caller has been cancelled."""
    stop = threading.Event()

    def check() -> None:
        if stop.is_set():
            raise InterruptedError

    training = asyncio.ensure_future(asyncio.to_thread(work, check))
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
