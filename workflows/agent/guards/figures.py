"""The figures of a reply, held against what the user, the tools and the agent's instructions gave."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import cached_property
from typing import Any

from workflows.agent.guards.general_facts import is_own_business
from workflows.agent.guards.requests import is_about
from workflows.agent.state import TurnState, values_in
from workflows.agent.tools.tool import Tool
from workflows.agent.turn import is_effect
from workflows.core import pointer
from workflows.values import NumberMention, find_dates, find_numbers

_LARGEST_EVERYDAY_WORD = 10  # "One moment" and 一下 are no figures.
_DIGITS = re.compile(r"\d+")
_PLAIN_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_CODE = re.compile(r"[A-Za-z]*\d(?:\d|[A-Za-z]+\d|[-/:.]\d)+[A-Za-z]*")
_LIST_NUMBER = re.compile(r"^[ \t*#(]*(?:step )?\d\d?(?:[.):](?!\d)|、)", re.IGNORECASE | re.MULTILINE)
_MONEY = re.compile(r"[$€£¥元块]|dollar|euro|yuan|pound|\b(?:USD|EUR|RMB|CNY)\b", re.IGNORECASE)


def unsourced_figures(state: TurnState, tools: Sequence[Tool], instructions: str) -> list[str]:
    """The numbers, dates and codes in the turn's answer that nobody gave, as the answer writes them."""
    if not tools:
        return []
    given = _Given([instructions, *(tool.description for tool in tools), *_said(state)])
    figures = list(dict.fromkeys(given.missing_in(state.answer)))
    if not (state.conversation_calls or is_own_business(state.message) or is_about(state.message, tools)):
        return [figure for figure in figures if _MONEY.search(figure)]  # The rest is the model's general knowledge.
    return figures


class _Given:
    def __init__(self, texts: Sequence[str]) -> None:
        self._text = unicodedata.normalize("NFKC", "\n".join(texts))

    def missing_in(self, reply: str) -> Iterator[str]:
        rest = _LIST_NUMBER.sub("", unicodedata.normalize("NFKC", reply))
        for day in find_dates(rest):
            if not any(self._has_day(one.isoformat()) for one in day.readings):
                yield day.text
            rest = _blanked(rest, day.start, day.end)
        for number in find_numbers(rest):
            if _is_figure(number) and not self._has_number(number):
                yield number.text
            rest = _blanked(rest, number.start, number.end)
        for code in _CODE.findall(rest):
            if not all(Decimal(digits) in self._plain_numbers for digits in _DIGITS.findall(code)):
                yield code

    def _has_day(self, day: str) -> bool:
        return day in self._text or day in self._days

    def _has_number(self, number: NumberMention) -> bool:
        values = {abs(one) for one in number.readings}  # A balance of -15 is told as "you owe 15".
        if number.carries(["%"]):
            values |= {one / 100 for one in values}
        return not (values.isdisjoint(self._plain_numbers) and values.isdisjoint(self._numbers))

    @cached_property
    def _plain_numbers(self) -> set[Decimal]:
        """With the pieces of dates, times and codes, which a reply may name alone: "on the 5th"."""
        whole = {Decimal(one) for one in _PLAIN_NUMBER.findall(self._text)}
        dotted = {piece for code in _CODE.findall(self._text) if code.count(".") > 1 for piece in _DIGITS.findall(code)}
        return whole | set(map(Decimal, dotted))

    @cached_property
    def _numbers(self) -> set[Decimal]:
        return {abs(one) for number in find_numbers(self._text) for one in number.readings}

    @cached_property
    def _days(self) -> set[str]:
        return {one.isoformat() for day in find_dates(self._text) for one in day.readings}


def _said(state: TurnState) -> Iterator[str]:
    for exchange in (*state.history, state):
        yield from exchange.said()
    for call in state.conversation_calls:
        yield from map(str, _lengths(call.result))
        if is_effect(call) and call.status != "blocked":
            yield from values_in(call.arguments)  # Defaults and an approver's edits.
        if call.cause != "not_said":
            yield call.reason


def _lengths(data: Any) -> Iterator[int]:
    """To count the rows of a result invents nothing."""
    if isinstance(data, list):
        yield len(data)
    if isinstance(data, dict | list):
        for _, item in pointer.children(data):
            yield from _lengths(item)


def _is_figure(number: NumberMention) -> bool:
    if _DIGITS.search(number.text) or _MONEY.search(number.text):
        return True
    return any(abs(one) > _LARGEST_EVERYDAY_WORD for one in number.readings)


def _blanked(text: str, start: int, end: int) -> str:
    return text[:start] + " " * (end - start) + text[end:]
