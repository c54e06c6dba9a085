"""Telling a fact about the world ("The first email was sent in 1971") from a report on the user's own business."""

import re
from datetime import date

_ID = r"\b[A-Z]{1,3}-?\d{4,}|#\d"
_ABOUT_THE_USER = re.compile(rf"(?i:\byour?\b)|[您你]|{_ID}", re.ASCII)

_YEAR = r"(?P<year>\d{3,4})"
_ENGLISH_TIME = (
    rf"(?:(?:in|on|during|around|circa|by|between|from|as early as) (?:[a-z]+\.? |\d\d?(?:st|nd|rd|th)?,? ){{0,3}}"
    rf"{_YEAR}s?\b(?![.,]\d| (?:yuan|dollars|euros|[a-z]+ments|seconds|ms)\b)"
    r"|(?:in|during) (?:[\w-]+ ){1,4}(?:century|dynasty|era|war)\b|(?:years|decades|centuries) (?:ago|later))"
)
_CHINESE_TIME = (
    rf"(?:{_YEAR} ?年代?(?: ?\d\d? ?月)?(?: ?\d\d? ?日)?|[一二][〇零一二三四五六七八九]{{3}}年"
    r"|世纪|[秦汉隋唐宋元明清][朝代]|年前)"
)
_PAST_TENSE = re.compile(r"\b(?:was|were|had)\b", re.IGNORECASE)
# The time must belong to this verb: not "was refunded for the order placed in 2023", nor 2023年的订单已退款.
_NO_OTHER_VERB = r"(?:,? (?!(?:that|which|\w+(?<!hundr)ed|made|bought)\b)[^\s,]+){0,12}?"
_TIME_AFTER = re.compile(rf"{_NO_OTHER_VERB},? {_ENGLISH_TIME}", re.IGNORECASE)
_TIME_FIRST = re.compile(rf"\W*(?:back |\w+ (?=\w+ ago))?{_ENGLISH_TIME}", re.IGNORECASE)
_TIME_BEFORE = re.compile(
    rf"(?:[于在][^，。]{{0,6}}?|^\W*(?=[^，。]{{0,12}}[，,就便已])){_CHINESE_TIME}(?![^，。]*[的度])"
)
_HISTORY = re.compile(
    r"\b(?:originally|historically|traditionally|world's first|first ever)\b|历史上|世界上|史上", re.I
)

_LEAD_IN = re.compile(
    r"^\W*(?:(?:hi|hello|please|and|so|can you|could you|do you know)\b\W*"
    r"|你好\W*|您好\W*|请问?|你知道|给我(?=讲|介绍))*",
    re.I,
)
_ASKS = re.compile(
    r"^(?:wh(?:at|en|ere|o|om|ose|ich|y)|how|in (?:what|which)|tell me|explain|describe)\b(?! about \w+ing| not\b)"
    r"|^(?:讲|说说|介绍|解释|告诉我)|什么|谁|哪|何时|为何|如何|怎么|怎样|多少|多久",
    re.IGNORECASE,
)
_OWN_BUSINESS = re.compile(
    r"(?i:\b(?:i|my|our|we|you|your|status|(?:the|this|that) (?:refund|order|ticket|booking|payment|request))\b)"
    rf"|(?<!告诉)我|[你您帮给把替]|麻烦|订单|工单|退款|进度|状态|怎么样了|一下.*[问告]|{_ID}",
    re.ASCII,
)


def is_general_question(message: str) -> bool:
    """Whether every sentence of a user's message asks for knowledge, and none is about their own business."""
    asked = [rest for part in re.split(r"[?!？！。\n]|\.\s", message[:2000]) if (rest := _LEAD_IN.sub("", part))]
    return bool(asked) and all(_ASKS.search(part) and not _OWN_BUSINESS.search(part) for part in asked)


def is_own_business(message: str) -> bool:
    """Whether a message speaks of the user or of a record of theirs."""
    return _OWN_BUSINESS.search(message[:2000]) is not None


def is_general_fact(sentence: str, verb: re.Match[str], answers_general_question: bool) -> bool:
    """Whether a passive `verb`, found in one clause of `sentence`, cannot be a report of what the agent just did."""
    clause = verb.string
    if _ABOUT_THE_USER.search(clause):
        return False
    if answers_general_question or _HISTORY.search(clause):
        return True
    plain = re.sub(r"[*_`]", "", sentence)
    end = plain.index(clause) + verb.end()
    times = [_TIME_BEFORE.search(plain[:end])]
    if _PAST_TENSE.search(verb[0]):
        times += [_TIME_AFTER.match(plain, end), _TIME_FIRST.match(plain)]
    return any(time and int(time["year"] or 0) < date.today().year for time in times)
