"""Changes to a reply. Each is recorded as an adjustment, and none makes a value look surer than the model was."""

import copy
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from workflows.core import pointer
from workflows.core.errors import FieldError
from workflows.core.quotes import Range
from workflows.core.records import Adjustment
from workflows.extract.state import Evidence

FOLLOW_SUMS = "follow_sums"
TRIM_LINES = "trim_lines"


class EditedReply:
    """`written` is the reply's JSON, and `evidence` is for its leaves. `places` says where totals stand."""

    def __init__(self, written: Any, evidence: Mapping[str, Evidence], adjustments: Sequence[Adjustment]) -> None:
        self.written = copy.deepcopy(written)
        self.evidence = dict(evidence)
        self.adjustments = list(adjustments)
        self.places: dict[str, Range] = {}
        self.doubts: list[FieldError] = []
        self._added: set[str] = set()

    def put(self, place: str, value: Any, rule: str = FOLLOW_SUMS) -> None:
        old = None
        with suppress(LookupError):
            old = pointer.get(self.written, place)
        try:
            pointer.put(self.written, place, value)
        except (LookupError, TypeError):
            return  # The object that would hold it is null.
        known = self.evidence.get(place, Evidence())
        self.evidence[place] = known.model_copy(update={"value": value})
        if not pointer.within_any(place, self._added):
            self.adjustments.append(Adjustment(pointer=place, rule=rule, old=old, old_confidence=known.confidence))

    def rearrange(self, place: str, items: Sequence[int | None], blank: Mapping[str, Any]) -> None:
        """Make the list at `place` of its old items with these indexes. For each None it gets a copy of `blank`."""
        old = list(pointer.get(self.written, place) or ())
        if list(items) == list(range(len(old))):
            return
        least = self._least_confidence(place)
        dropped = sorted(set(range(len(old))) - set(items))
        removals = [
            Adjustment(pointer=place, rule=FOLLOW_SUMS, old=old[index], old_confidence=self._least_confidence(at))
            for index in dropped
            for at in [pointer.child(place, index)]
        ]
        new = [copy.deepcopy(blank) if index is None else old[index] for index in items]
        pointer.put(self.written, place, new)
        self._move(place, {str(index): at for at, index in enumerate(items) if index is not None})
        self.adjustments += removals
        for at in (pointer.child(place, at) for at, index in enumerate(items) if index is None):
            self._added.add(at)
            self.adjustments.append(Adjustment(pointer=at, rule=FOLLOW_SUMS))
            for leaf, value in pointer.leaves(blank, at):
                self.evidence[leaf] = Evidence(value=value, confidence=least)
        if not new:
            self.evidence[place] = Evidence(value=[], confidence=least)

    def _least_confidence(self, place: str) -> float | None:
        leaves = [at for at, _ in pointer.leaves(pointer.get(self.written, place), place) if at in self.evidence]
        return min((one for at in leaves if (one := self.evidence[at].confidence) is not None), default=None)

    def _move(self, place: str, new_indexes: Mapping[str, int]) -> None:
        """What is known about an item moves with it."""

        def moved(at: str) -> str | None:
            if not pointer.within(at, place):
                return at
            index, slash, rest = at[len(place) + 1 :].partition("/")
            return f"{place}/{new_indexes[index]}{slash}{rest}" if index in new_indexes else None

        self.evidence = {new: one for at, one in self.evidence.items() if (new := moved(at)) is not None}
        self.adjustments = [one.model_copy(update={"pointer": moved(one.pointer) or place}) for one in self.adjustments]
