"""Whether a turn was about a side effect. Whatever its reply says, the user must then learn if none took place.

No list holds every way to say "done", so this module looks at what was asked and at the tools. Its lists of phrases
only spare the user a true remark: a reply that they do not know is followed by the facts.
"""

import re
from collections.abc import Iterable, Sequence

from workflows.agent.guards.claims import action_kinds, sentences
from workflows.agent.state import Exchange, TurnState
from workflows.agent.tools.tool import Tool
from workflows.agent.turn import is_effect

_MESSAGE_CHARACTERS = 4000
_SHORT_ANSWER_CHARACTERS = 40
_STEM_LETTERS = 5
_WORD = re.compile(r"[A-Z]?[a-z]{3,}|[A-Z]{3,}|(?=([\u3400-\u9fff]{2}))")
_COMMON = {"the", "and", "for", "with", "from", "this", "that", "one", "new", "get", "you", "your", "user", "一个"}
_CLAUSE = re.compile(r"[,，:：—](?!\d)| - |\b(?:and|but|so|then)\b|然后|并且?|顺便", re.IGNORECASE)

_POLITE = re.compile(
    r"\b(?:please|kindly|(?:can|could|would|will) you|(?:can|could|may) i (?:get|have)|(?:how about|let['’]s)"
    r"|(?:i|we)(?: want| need| would like|['’]d like)(?: you)?(?: to)?)\b"
    r"|请(?!问)你?|麻烦[你您]?|[帮给替]我|我想?要|我想|我需要",
    re.IGNORECASE,
)
_TALK = re.compile(
    r"\W*(?:thanks?|tell me|explain|describe|show|list|look|check|find|search|know|ask|see|help\W*(?:me\W*)?$"
    r"|translate|summari[sz]e|calculate|compare|recommend|suggest|say|repeat)"
    r"|\W*(?:谢|多谢|感谢|查|看|问|讲|说|算|介绍|解释|告诉|翻译|总结|推荐|了解|知道)",
    re.IGNORECASE,
)
_WORDS_OR_DEED = re.compile(
    r"\W*(?:(?:write|give) (?:me )?(?:an?|some|\d+|two|three|five) |some |advice|写)", re.IGNORECASE
)
_OPEN_QUESTION = re.compile(r"\W*(?:wh(?:at|en|ere|o|ich|y)|how)\b(?! about| not)", re.IGNORECASE)
_QUESTION = re.compile(r"[?？]\W*$|[吗么呢]\W*$|什么|怎么|哪|多少|多久", re.I)
_COMMAND = re.compile(
    r"^\W*(?!(?:is|are|was|for|in|on|at|to|of|with|about|if|as|i|you|love|like|have|has|not|just|such)\b)"
    r"[a-z]+ (?:me|my|it|this|that|the|them|us|our|ahead)\b|^\W*(?:把|给.{1,8}[发寄打转退])",
    re.IGNORECASE,
)
_VALUE = re.compile(r"[A-Za-z#]-?\d|\d{5}|\w@\w|[$€£¥]|\d ?元")
_OWN = re.compile(r"\b(?:my|our)\b|我的", re.IGNORECASE)

_COURTESY = re.compile(
    r"\W*(?:sure|ok(?:ay)?|of course|certainly|hello|hi|(?:i['’]m )?sorry|好的?|[您你]好|很?抱歉)?\W*", re.I
)
_ASKS_OR_DECLINES = re.compile(
    r"^\W*(?:(?:which|what|(?:could|can) you|shall i|should i)\b.*\?|please (?:give|provide|tell|confirm)\b)"
    r"|\b(?:i|we)(?: (?:cannot|can['’]t|could not|couldn['’]t)|(?: am| are|['’]m|['’]re) (?:unable|not able))\b"
    r"(?! (?:believe|wait|thank))"
    r"|\b(?:is|was|has|have)(?: not|n['’]t) (?:been )?(?:in|done|\w+ed|sent)\b.*\byet\b|^\W*nothing (?:was|has been)\b"
    r"|^\W*我?(?:无法|不能|还没|尚未)|请(?:提供|告诉|问)|哪.*[?？]",
    re.IGNORECASE,
)


def left_undone(state: TurnState, tools: Sequence[Tool]) -> list[Tool]:
    """The tools with a side effect that the user may think have run, although this turn did not call them."""
    effects = [tool for tool in tools if tool.risk != "read"]
    if not effects or _only_asks_or_declines(state.answer):
        return []
    requests = _requests(state, effects)
    called = {call.name for call in state.calls if is_effect(call) and call.status != "blocked"}
    if called:
        # One of two things was done. A word that both tools share does not say which was meant.
        others = set[str]().union(*(_stems(tool.name) for tool in tools if tool.name in called or tool.risk == "read"))
        asked = _stems(" ".join(requests)) - others
        return [tool for tool in effects if tool.name not in called and _stems(tool.name) & asked]
    if requests or _answers_a_question(state, effects) or _is_unfounded_report(state, effects):
        return effects
    return []


def is_about(text: str, tools: Iterable[Tool]) -> bool:
    """Whether `text` shares a word with the name or the description of one of the tools."""
    stems = _stems(text[:_MESSAGE_CHARACTERS])
    return any(stems & _stems(f"{tool.name} {tool.description}") for tool in tools)


def _requests(exchange: Exchange, effects: Sequence[Tool]) -> list[str]:
    """The clauses of the user's message that ask for something to be done, and not only to be told."""
    return [clause for clause in _clauses(exchange.message) if _is_request(clause, effects)]


def _is_request(clause: str, effects: Sequence[Tool]) -> bool:
    polite = list(_POLITE.finditer(clause))
    wish = clause[polite[-1].end() :] if polite else clause
    if _OPEN_QUESTION.match(clause) or _TALK.match(wish) or not wish.strip(" .!?。！？"):
        return False
    if _WORDS_OR_DEED.match(wish):  # "Write a poem", or "Write an email".
        return _names_one(wish, effects)
    if polite:
        return True
    if _QUESTION.search(clause):
        return _names_one(clause.split()[0], effects) and clause.isascii()  # "Refund A1001?"
    return bool(_COMMAND.match(clause) or _VALUE.search(clause)) or _names_one(clause, effects)


def _answers_a_question(state: TurnState, effects: Sequence[Tool]) -> bool:
    """Whether the message is a short answer, such as "yes", that carries on a request which is still open."""
    later: Exchange = state
    for earlier in reversed(state.history):
        is_short = len(later.message) <= _SHORT_ANSWER_CHARACTERS
        if not is_short or _TALK.match(later.message) or _QUESTION.search(later.message):
            return False
        if any(is_effect(call) and call.status == "done" for call in earlier.calls):
            return False
        if _requests(earlier, effects) or _names_one(earlier.answer, effects):
            return True
        later = earlier
    return False


def _is_unfounded_report(state: TurnState, effects: Sequence[Tool]) -> bool:
    """Whether the turn speaks of a tool's action in the user's own affairs, with no result to go by."""
    if any(call.status == "done" for call in state.conversation_calls):
        return False
    if not (_OWN.search(state.message) or _VALUE.search(state.message)):
        return False
    return _names_one(state.message, effects) or _names_one(state.answer, effects)


def _only_asks_or_declines(reply: str) -> bool:
    clauses = [clause for clause in _clauses(reply) if not _COURTESY.fullmatch(clause)]
    return bool(clauses) and all(_ASKS_OR_DECLINES.search(clause) for clause in clauses)


def _names_one(text: str, tools: Iterable[Tool]) -> bool:
    stems = _stems(text[:_MESSAGE_CHARACTERS])
    return any(stems & _stems(tool.name) for tool in tools)


def _clauses(text: str) -> list[str]:
    if len(text) > _MESSAGE_CHARACTERS:  # A request stands before or after a pasted document.
        text = f"{text[: _MESSAGE_CHARACTERS // 2]}\n{text[-_MESSAGE_CHARACTERS // 2 :]}"
    return [clause for sentence in sentences(text) for clause in _CLAUSE.split(sentence) if clause.strip()]


def _stems(text: str) -> set[str]:
    """The beginnings of words, and the kinds of action that they name, which are the same in either language."""
    words = {(match[1] or match[0]).lower() for match in _WORD.finditer(text)} - _COMMON
    return {word.removesuffix("s")[:_STEM_LETTERS] for word in words} | action_kinds(text)
