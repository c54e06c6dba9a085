"""Numbers that add up as the model gave them are more certain than the model thinks."""

from collections import defaultdict
from typing import Any

from workflows.core import pointer
from workflows.extract.sums.edits import FOLLOW_SUMS, EditedReply
from workflows.shape.equals.checking import number_of, outcomes
from workflows.shape.quoted import ValueSource
from workflows.shape.shape import Shape

_DOUBT_LEFT = 0.1  # So 0.6 becomes 0.96. On receipts, 98% of such numbers are right, at a mean confidence of 0.63.


def raise_confidence(shape: Shape[Any], data: Any, source: ValueSource, reply: EditedReply) -> None:
    """Raise that of each number in a sum which holds. A sum that holds only since it was mended confirms nothing."""
    mended = {one.pointer for one in reply.adjustments if one.rule == FOLLOW_SUMS}
    numbers = {place: number for place, leaf in pointer.leaves(data) if (number := number_of(leaf)) is not None}
    by_field = defaultdict(list)
    for place in numbers:
        by_field[pointer.field_of(place)].append(place)
    confirmed: set[str] = set()
    for checked in outcomes(shape.equations, data, source):
        if checked.outcome.state != "holds":
            continue
        terms = []
        for term in checked.checker.terms(checked.expression, checked.numbers):
            places = by_field[pointer.field_of(checked.place + term)] if "/*" in term else [checked.place + term]
            terms += [place for place in places if place in numbers and pointer.within(place, checked.place)]
        places = [checked.place + checked.equation.pointer, *terms]
        is_arithmetic = sum(numbers[place] not in (0, 1) for place in terms) > 1
        if is_arithmetic and not any(pointer.within_any(place, mended) for place in places):
            confirmed.update(places)
    for place in confirmed:
        known = reply.evidence.get(place)
        if known is not None and known.confidence is not None:
            raised = round(1 - _DOUBT_LEFT * (1 - known.confidence), 6)
            reply.evidence[place] = known.model_copy(update={"confidence": raised})
