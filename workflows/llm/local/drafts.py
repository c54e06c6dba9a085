"""Guesses at how a reply goes on: the input's next words, the end of the value, null and the next key."""

from workflows.llm.local.hints import Hints
from workflows.llm.local.lookahead import Want
from workflows.llm.local.query import Probe
from workflows.llm.local.spelling import spellings
from workflows.llm.local.writing import Writing

_COPIED = 6  # Tokens of the input to guess at once, inside a value.
_CONTEXT = 24  # Characters of the reply to look for in the input.


def draft(writing: Writing, source: str, hints: Hints, budget: int, width: int) -> list[Want]:
    """Continuations of `writing` that hold about `budget` tokens in all."""
    if budget <= 0:
        return []
    wants = [_copying(writing, source, min(budget, _COPIED if writing.is_json else budget), width)]
    if writing.is_json:
        wants.append(_expected(writing, hints, budget - len(wants[0][1]), width))
    return wants


def _probe(guess: Writing, width: int) -> Probe:
    mask = guess.mask()
    return Probe(len(guess.tokens), best=width, mask=lambda: mask)


def _copying(writing: Writing, source: str, budget: int, width: int) -> Want:
    guess, probes = writing.fork(), []
    for token in writing.vocabulary.guide.tokenize_str(_following(writing, source, 8 * budget))[:budget]:
        if not guess.accepts([token]):
            break
        guess.push(token)
        if guess.is_complete:
            break
        probes.append(_probe(guess, width))
    return guess.tokens, probes


def _following(writing: Writing, source: str, length: int) -> str:
    """What the input says after the reply's last words."""
    if writing.is_json:
        written = writing.text[writing.cursor.starts[-1] + 1 :] if writing.cursor.state == "string" else ""
        endings = [written[-_CONTEXT:], written[-8:]]
    else:
        endings = [ending for size in (_CONTEXT, 8) if len(ending := writing.text[-size:]) == size]
    for ending in filter(None, endings):
        if (found := source.find(ending)) >= 0:
            return source[found + len(ending) :][:length]
    return ""


def _expected(writing: Writing, hints: Hints, budget: int, width: int) -> Want:
    """The reply if it follows its hints; where it has none, the value ends here and the next ones are empty."""
    guess, probes, limit = writing.fork(), [], len(writing.tokens) + budget
    while not guess.is_complete and len(guess.tokens) <= limit:
        if guess.push_forced():
            continue
        if len(guess.tokens) > len(writing.tokens):
            probes.append(_probe(guess, width))
        if hinted := hints.ahead(guess):
            guess.push(hinted[0])
            continue
        text, cursor = guess.ahead()
        endings = ['"'] if cursor.state == "string" else ["null", "]"]
        options = next(filter(None, (spellings(guess, text, ending) for ending in endings)), None)
        if not options:
            break
        for token in options[-1]:
            guess.push(token)
    return guess.tokens, probes
