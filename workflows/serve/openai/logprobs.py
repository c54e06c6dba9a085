"""A reply's log-probabilities in OpenAI's form."""

from itertools import pairwise
from typing import Any

from workflows.llm.backend import Reply


def token_logprobs(reply: Reply) -> list[dict[str, Any]]:
    """The pieces spell the whole text. Tokens that share a character are one piece, and forced structure has 0."""
    pieces: list[tuple[int, float]] = [(0, 0.0)]  # Where each ends, and its log-probability.
    for start, end, logprob in sorted(reply.logprobs or []):
        if start < pieces[-1][0]:
            pieces[-1] = max(end, pieces[-1][0]), pieces[-1][1] + logprob
        else:
            pieces += [(start, 0.0), (end, logprob)]
    pieces.append((len(reply.text), 0.0))
    return [
        {"token": token, "logprob": max(logprob, -9999.0), "bytes": list(token.encode()), "top_logprobs": []}
        for (start, _), (end, logprob) in pairwise(pieces)
        if (token := reply.text[start:end])
    ]
