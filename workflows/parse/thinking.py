"""A reasoning model's think blocks, in which nothing is an answer or a call."""

import re

from workflows.core.errors import ReplyError

# A tag in backticks is being talked about.
THINK_TAG = r"(?<!`)</?(?i:think|thinking)>|</?(?i:think|thinking)>(?!`)"

_END = re.compile(r"</think(?:ing)?>", re.IGNORECASE)


def after_thinking(text: str, tag: re.Match[str]) -> int:
    """The position after the block that `tag` opens or closes."""
    if closes_thinking(tag):
        return tag.end()
    end = _END.search(text, tag.end())
    if end is None:
        raise ReplyError("The reply is cut off inside its think block, before any answer")
    return end.end()


def closes_thinking(tag: re.Match[str]) -> bool:
    """A closing tag that is met alone ends a block that the chat template opened: all before it was thought."""
    return tag[0].startswith("</")
