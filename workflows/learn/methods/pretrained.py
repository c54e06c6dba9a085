"""Which pretrained model to start from: the first in models.yaml's list for the examples' language that can be had."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

from workflows.core.errors import ModelLoadError
from workflows.core.prompts import language_of
from workflows.engine.config import ModelConfig, load_catalog
from workflows.engine.learnt import learnt_model_in
from workflows.engine.model.loading import download_size, fetch
from workflows.llm.resolution import first_usable, resolve

Language = Literal["zh", "en", "other"]
OnDownload = Callable[[str, int], None]
"""Told the name and the bytes of a model, before it is downloaded."""
_ENGLISH = {"the", "and", "of", "to", "for", "with", "my", "you", "what", "this", "that", "it", "be", "at", "from"}
_LEAST_ENGLISH = 0.04  # The share of those among an English text's words.
_LANGUAGES = {"zh": "Chinese", "en": "English", "other": "multilingual"}


def language_in(texts: Sequence[str]) -> Language:
    """`other` is also for a mixture, and for texts that are not prose."""
    some = [text[:2000] for text in texts[:: len(texts) // 200 + 1]]
    chinese = sum(language_of(text) == "zh" and not re.search("[\u3040-\u30ff]", text) for text in some) / len(some)
    words = re.findall(r"[^\W\d_]+", " ".join(some).lower())
    if chinese < 0.1 and sum(word in _ENGLISH for word in words) >= _LEAST_ENGLISH * len(words):
        return "en"
    return "zh" if chinese > 0.9 else "other"


def download(source: str, on_download: OnDownload) -> None:
    if size := download_size(source):
        on_download(source, size)
    fetch(source)


def first_encoder(language: Language, only_choices: bool, on_download: OnDownload) -> ModelConfig:
    """An encoder of whole sentences comes first where no field is tagged."""
    lists = load_catalog().learning
    names = [*(lists.sentence_encoders.get(language, []) if only_choices else []), *lists.encoders.get(language, [])]
    problem = "models.yaml lists none."
    for name in dict.fromkeys([*names, *lists.encoders.get("other", [])]):
        try:
            download((config := trainable(name)).source, on_download)
        except ModelLoadError as error:
            problem = str(error)
        else:
            return config
    raise ModelLoadError(f"No {_LANGUAGES[language]} encoder can be had. {problem}")


def first_base(language: Language) -> str:
    """For LoRA."""
    catalog = load_catalog()
    catalog.auto = catalog.learning.bases.get(language, [])
    name, passed = first_usable(catalog)
    if name is None:
        reasons = ", ".join(f"{other} ({reason})" for other, reason in passed.items()) or "none is listed"
        raise ModelLoadError(f"No {_LANGUAGES[language]} base model can be used: {reasons}. Name one with --model.")
    return name


def trainable(asked: str) -> ModelConfig:
    name, config = resolve(asked, quantized=False)
    if config.is_remote:
        raise ModelLoadError(f'"{name}" is a server. Training needs weights on this machine.')
    if config.quantization:
        raise ModelLoadError(f'"{name}" is quantized. Training needs a model with full weights.')
    if (learnt := learnt_model_in(config.source)) is not None:
        base = learnt.manifest.base
        start = (
            f"Train its base, {base.source},"
            if base and learnt.manifest.method == "lora"
            else "Leave it out, and train"
        )
        raise ModelLoadError(f"{name} is already a learnt model. {start} on the old and new examples.")
    own = Path(config.source).expanduser()
    source, dtype = str(own.resolve()) if own.is_dir() else config.source, config.dtype.replace("int8", "auto")
    return config.model_copy(update={"source": source, "dtype": dtype, "prefers_int8": False})
