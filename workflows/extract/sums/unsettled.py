"""What the best reading of an object's totals leaves unsettled. Each is a reason for review, as a failing sum is."""

from collections.abc import Iterator, Sequence
from decimal import Decimal

from workflows.core.errors import FieldError
from workflows.extract.sums.candidates import FieldCandidates
from workflows.extract.sums.labels import label_of
from workflows.extract.sums.lists import LineRun, ListReader
from workflows.extract.sums.totals import TotalsReader, TotalsReading

_SHOWN = 60  # Characters of a row.


def unsettled(reader: TotalsReader, best: TotalsReading, rivals: Sequence[TotalsReading]) -> Iterator[FieldError]:
    for name, candidates in reader.candidates.items():
        if candidates.field.role == "total" and best.choices[name].value is None:
            yield from _missed_total(reader, best, candidates.place)
        value = best.choices[name].value
        if candidates.field.has_equation and value is not None and candidates.contradicts(value):
            other = candidates.labelled[0].value
            yield FieldError(candidates.place, f"the text also gives {other:f} for it, which does not add up")
    for name, larger in reader.larger_totals(best).items():
        yield FieldError(reader.candidates[name].place, f"the text also gives {larger:f} for it, which is more")
    if reader.list_reader and not best.run.lines and len(list(reader.list_reader.left_out(best.run))) > 1:
        yield FieldError(reader.list_reader.place, "it is empty, but the text has rows with amounts")
    changed = [one for name, one in reader.candidates.items() if best.choices[name].value != one.said]
    if best.balance.fails or (best.run.is_models and not changed):
        return
    for rival in rivals:
        if difference := _difference(reader, best, rival):
            yield difference
            break
    for candidates in changed:
        yield from _of_a_change(best, candidates)
    if reader.list_reader and not best.run.is_models:
        yield from _of_a_list(reader, reader.list_reader, best)


def _missed_total(reader: TotalsReader, best: TotalsReading, place: str) -> Iterator[FieldError]:
    """A row names a total or a payment, though its amount may be illegible."""
    for index in reader.within:
        text = reader.answer.rows.rows[index].text.strip()
        if index in best.run.rows or not any(map(str.isdigit, text)) or (label := label_of(text)) is None:
            continue
        if label.role == "total" or (label.role == "payment" and label.is_plain):
            yield FieldError(place, f'it is null, but the text has "{text[:_SHOWN]}"')
            return


def _difference(reader: TotalsReader, best: TotalsReading, rival: TotalsReading) -> FieldError | None:
    """A rival that only leaves out a value, or repeats one, is not another reading."""
    if rival.balance.fails or not 0 < len(best.balance.confirmed) <= len(rival.balance.confirmed):
        return None
    is_complete = len(rival.run.amounts) == len(rival.run.lines)
    if reader.list_reader and is_complete and _nonzero(best.run) != _nonzero(rival.run):
        return FieldError(reader.list_reader.place, "other rows of the text add up as well")
    for name, candidates in reader.candidates.items():
        value = best.choices[name].value
        other = rival.choices[name].value
        is_moved = other is None and value in rival.values and not candidates.field.has_equation
        if value and other != value and (other is not None or is_moved):
            return FieldError(candidates.place, f"the text also adds up if this is {other or 'null'}")
    return None


def _of_a_change(best: TotalsReading, candidates: FieldCandidates) -> Iterator[FieldError]:
    name = candidates.field.pointer
    said = candidates.said
    if best.choices[name].value and name not in best.balance.confirmed:
        yield FieldError(candidates.place, "it was taken from the text by its label, and no sum confirms it")
    elif candidates.is_a_guess(best.choices[name].number):
        yield FieldError(candidates.place, "it completes a sum, but no label says what it is")
    if best.drops(candidates):
        yield FieldError(candidates.place, f"the sums hold only without {said:f} here")
    if said and candidates.is_said_labelled and not best.explains(said):
        yield FieldError(candidates.place, f"the text also gives {said:f} for it, which does not add up")


def _of_a_list(reader: TotalsReader, lists: ListReader, best: TotalsReading) -> Iterator[FieldError]:
    if reader.list_sum not in best.balance.confirmed:
        yield FieldError(lists.place, "it was changed to follow the text's rows, and no sum confirms it")
    for amount in lists.left_out(best.run):
        if amount.value not in best.values:
            row = " ".join(reader.answer.rows.rows[amount.row].text.split())
            yield FieldError(lists.place, f'it adds up only without the row "{row[:_SHOWN]}"')
            return


def _nonzero(run: LineRun) -> list[Decimal]:
    return [number.value for number in run.amounts if number.value]
