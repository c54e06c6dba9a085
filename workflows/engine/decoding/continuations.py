"""The tokens with which a reply can go on to a given value."""

from workflows.engine.decoding.sequence import Sequence


def continuations(sequence: Sequence, before: str, value: str) -> list[list[int]]:
    """How the reply can go on to read `before + value`. What follows a value often shares its last token."""
    split = sequence.tokenizer.guide.tokenize_bytes
    body = sequence.remainder(before + value)
    if not body or sequence.matcher is None or not sequence.accepts(plain := split(body)):
        return []
    after = sequence.matcher.deep_copy()
    after.consume_tokens(plain)
    forced = after.compute_ff_bytes()[:4]
    followers = [forced] if forced else [one for one in (b", ", b"]", b"}") if after.validate_tokens(split(one[:1]))]
    found: list[list[int]] = []
    for follower in followers or [b""]:
        tokens, length = [], 0
        # A number ends only with the token after it: 1 is also how 10 begins.
        needed = len(body) + (bool(follower) and value[-1].isdigit())
        for token in split(body + follower):
            if length < needed:
                tokens.append(token)
                length += len(sequence.tokenizer.bytes_of(token))
        if sequence.accepts(tokens) and tokens not in found:
            found.append(tokens)
    return found
