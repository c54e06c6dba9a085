"""Scripted replies that carry probabilities, as the local engine's do."""

import json
import math

from workflows.core.cursor import Cursor
from workflows.llm import ScriptedLLM
from workflows.llm.backend import Reply


def scored(data, **probabilities):
    """Each keyword is a pointer, with `_` for `/`. Other values are certain."""
    text = json.dumps(data, ensure_ascii=False)
    leaves = [(place, a, b) for place, a, b in Cursor().feed(text) if text[a] not in "[{" or b - a == 2]
    logprobs = [(a, b, math.log(probabilities.get(place[1:].replace("/", "_"), 1))) for place, a, b in leaves]
    return Reply(text=text, logprobs=logprobs)


def constrained(replies, *adjustments, **options):
    llm = ScriptedLLM(replies, **options)
    llm.backend.model = llm.backend.model.model_copy(update={"constrained": True, "adjustments": adjustments})
    return llm
