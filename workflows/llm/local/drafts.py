"""Guesses at how a reply goes on: the input's next words, the end of the value, null and the next key."""

from workflows.llm.local.choices import spellings
from workflows.llm.local.lookahead import Want
from workflows.llm.local.writing import Writing

_COPIED = 6  # Tokens of the input to guess at once.
_CONTEXT = 24  # Characters of the reply to look for in the input.


def draft(writing: Writing, source: str, budget: int) -> list[Want]:
    """Continuations of `writing` that hold about `budget` tokens in all."""
    if budget <= 0:
        return []
    wants = [_copying(writing, source, min(budget, _COPIED if writing.is_json else budget))]
    if writing.is_json:
        wants.append(_leaving_empty(writing, budget - len(wants[0][1])))
    return wants


def _copying(writing: Writing, source: str, budget: int) -> Want:
    if writing.is_json:
        written = writing.text[writing.cursor.starts[-1] + 1 :] if writing.cursor.state == "string" else ""
        endings = [written[-_CONTEXT:], written[-8:]]
    else:
        endings = [ending for size in (_CONTEXT, 8) if len(ending := writing.text[-size:]) == size]
    for ending in filter(None, endings):
        if (found := source.find(ending)) >= 0:
            following = source[found + len(ending) :][: 8 * budget]
            tokens = writing.tokens + writing.vocabulary.guide.tokenize_str(following)[:budget]
            return tokens, range(len(writing.tokens) + 1, len(tokens) + 1)
    return writing.tokens, []


def _leaving_empty(writing: Writing, budget: int) -> Want:
    """The reply if the value being written ends here, and the next ones are empty."""
    guess, free, limit = writing.fork(), [], len(writing.tokens) + budget
    while not guess.is_complete and len(guess.tokens) <= limit:
        if guess.push_forced():
            continue
        free.append(len(guess.tokens))
        text, cursor = guess.ahead()
        endings = ['"'] if cursor.state == "string" else ["null", "]"]
        options = next(filter(None, (spellings(guess, text, ending) for ending in endings)), None)
        if not options:
            break
        for token in options[-1].tokens:
            guess.push(token)
    return guess.tokens, free
