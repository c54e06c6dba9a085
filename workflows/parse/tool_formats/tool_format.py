"""ToolFormat: what the prompt, the grammar, the decoder, the parser and streaming know about a family's calls."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from workflows.core.pointer import to_json

_THOUGHT = re.compile(r"\A\s*<think>.*?</think>", re.DOTALL)
_BEGINS_AS_JSON = re.compile(r"\s*(?:[{\[]|```|`{1,2}\Z)")
_LEAST_OF_A_TAG = len("<tool")


@dataclass(frozen=True)
class ToolFormat:
    name: str
    signature: str
    """A pattern that tells this format in what a chat template makes of a conversation with a call."""
    layout: Literal["blocks", "list", "single"]
    """Each call in a block of its own; all calls in one JSON list; or a reply that is one JSON object, with no tag."""
    openings: tuple[str, ...]
    """The tags that may begin calls. Tenon writes the first."""
    result_tags: tuple[str, str]
    """What the chat template puts before and after a tool's result."""
    closing: str = ""
    arguments_key: str = "arguments"
    template_writes_calls: bool = True
    system_prompt: str | None = None
    """The prompt that says how to call, where the template leaves that out once there is a system message."""

    def write(self, calls: Iterable[tuple[str, Any]]) -> str:
        """Each (name, arguments), as the model would write it."""
        objects = [to_json({"name": name, self.arguments_key: arguments}) for name, arguments in calls]
        if self.layout == "blocks":
            return "\n".join(f"{self.openings[0]}\n{call}\n{self.closing}" for call in objects)
        return f"{self.openings[0]}[{', '.join(objects)}]" if self.layout == "list" else "\n".join(objects)

    def has_call(self, text: str) -> bool:
        """Whether a call begins in `text`, even one that cannot be read."""
        is_bare = self.layout == "single" and text.lstrip().startswith("{")
        return is_bare or any(tag in text for tag in self.openings)

    def before_markup(self, text: str) -> str:
        """What may be shown of a reply that is being written: no thought, no call, and nothing that may become one."""
        text = _THOUGHT.sub("", text)
        if _BEGINS_AS_JSON.match(text):
            return ""
        markup = self._markup.search(text)
        return text[: markup.start()] if markup else text

    def cut_openings(self, least: int = _LEAST_OF_A_TAG) -> tuple[str, ...]:
        """How a reply ends that was cut off inside an opening tag, with at least `least` characters of it."""
        return tuple(tag[:end] for tag in self.openings for end in range(least, len(tag)))

    @cached_property
    def tags(self) -> tuple[str, ...]:
        """Every tag that stands around calls."""
        return tuple(filter(None, (*self.openings, self.closing)))

    @cached_property
    def _markup(self) -> re.Pattern[str]:
        stems = [tag[:-1] for tag in (*self.tags, *self.result_tags, "<think>", "</think>")]  # Attributes may follow.
        unfinished = {rf"{re.escape(stem[:end])}\Z" for stem in stems for end in range(1, len(stem))}
        return re.compile("|".join([*map(re.escape, stems), *unfinished]))
