"""What was said in a conversation, as the text from which the model may quote."""

from datetime import date
from typing import Any

from workflows.core.pointer import to_json
from workflows.shape.quoted import QuoteError, QuoteMatch, QuoteType, ValueSource


class AmbiguousError(QuoteError):
    """Some words read as more than one value, and the conversation does not say which."""

    def __init__(self, written: Any, readings: tuple[Any, ...]) -> None:
        super().__init__(f"{to_json(written)} is ambiguous: its words can mean {' or '.join(map(str, readings))}")
        self.readings = readings


class ConversationSource(ValueSource):
    """An agent acts on what it reads, so ambiguous words are refused. So is a "tomorrow" from an earlier day."""

    def __init__(self, text: str, said_today: str, today: date | None) -> None:
        super().__init__(text)
        self._today = ValueSource(said_today, {"on": today})

    def match(self, written: Any, field: QuoteType) -> QuoteMatch:
        try:
            match = super().match(written, field)
        except QuoteError:
            if field.kind != "date":
                raise
            match = self._today.match(written, field)
        if match.others:
            raise AmbiguousError(written, (match.value, *match.others))
        return match
