"""Asked for JSON, a model expects to write an object. A bare list comes out empty, and a bare scalar looks unlikely.

So the prompt begins an object for it, and the reply is cut out of that frame.
"""

from workflows.engine.request import Delta, Reply, Request
from workflows.shape.outline import types_of


def json_prefix_for(request: Request) -> str:
    """Nothing, where the value is an object or the conversation has already shown its form."""
    if request.shape is None or request.tools or any(message.role == "assistant" for message in request.messages):
        return ""
    outline = request.shape.outline
    kinds = {kind for branch in outline.branches(outline.root) for kind in types_of(branch) or ["object"]}
    return "" if "object" in kinds or not kinds else '{"items":' if "array" in kinds else '{"answer":'


class PrefixStripper:
    """Takes the space off a stream's start and the brace off its end."""

    def __init__(self) -> None:
        self._written, self._sent = "", 1

    def __call__(self, item: Delta | Reply) -> Delta | Reply:
        if isinstance(item, Reply):
            scores = [(max(start - 1, 0), end - 1, score) for start, end, score in item.logprobs or () if end > 1]
            return item.model_copy(update={"text": item.text[1:].removesuffix("}"), "logprobs": scores})
        self._written += item.text
        piece = self._written.removesuffix("}")[self._sent :]
        self._sent += len(piece)
        return Delta(text=piece)
