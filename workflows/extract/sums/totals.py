"""The likeliest reading of an object whose numbers stand under labels, with the list that they sum up."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

import regex

from workflows.core.errors import FieldError
from workflows.extract.sums.answer import Choice, ModelAnswer, NumberField, number_field, number_fields
from workflows.extract.sums.balance import FAILS, HOLDS, Balance, balance_of
from workflows.extract.sums.labels import label_of, plain_words
from workflows.extract.sums.lists import LineRun, ListReader
from workflows.extract.sums.ranking import Ranking
from workflows.extract.sums.rows import PrintedNumber
from workflows.shape.equals.checking import SumChecker, numbers_of

_MAX_READINGS = 1500
_MAX_CHOICES = 8
_UNLABELLED = 3.0
_OTHER_LABEL = 6.0
_MISSED_LABEL = 3.5  # For a null, where the text has an amount under the field's label.
_LARGER_TOTAL = 4.5
_ROUNDED_OFF = 1  # Two totals that are this near may be one, before and after rounding.
_NO_LIST = LineRun((), None, 0.0, is_models=True)


@dataclass(frozen=True)
class TotalsReading:
    run: LineRun
    choices: dict[str, Choice]
    balance: Balance
    cost: float

    @cached_property
    def values(self) -> set[Decimal]:
        return {choice.value for choice in self.choices.values() if choice.value is not None}


class TotalsReader:
    """Reads the object at `place` from the rows in `within`. Of several sums over lists, only the first is searched."""

    def __init__(self, answer: ModelAnswer, place: str, checker: SumChecker, within: range) -> None:
        self._answer = answer
        self._place = place
        self._checker = checker
        self._within = within
        self._numbers = [number for index in within for number in answer.rows.rows[index].numbers]
        self._stated = numbers_of(answer.shape.equations, answer.at(place), place, checker.equations)
        outcomes = [checker.outcome(equation, self._stated) for equation in checker.equations.values()]
        self._answer_fails = any(outcome.state == "fails" for outcome in outcomes)
        self.fields = number_fields(answer.shape.outline, place, checker.equations)
        self._labelled = {field.pointer: self._under_own_label(field) for field in self.fields}
        subtotals = [field.pointer for field in self.fields if field.role == "subtotal"]
        self._subtotals = {number.value for name in subtotals for number in self._labelled[name]}
        terms = [term for equation in checker.equations.values() for term in equation.terms]
        self._sum = next((term for term in terms if term.count("/*") == 1 and not term.endswith("/*")), "")
        self.list_reader: ListReader | None = None
        if self._sum:
            listed, _, name = self._sum.partition("/*")
            column = number_field(answer.shape.outline, f"{place}{listed}/0", name, {})
            self.list_reader = ListReader(answer, place + listed, column, within)

    def readings(self, may_add_lines: bool) -> list[TotalsReading]:
        """The best reading, and then its near rivals."""
        runs = [_NO_LIST]
        if self.list_reader:
            runs = [self.list_reader.models_run(self._stated.get(self._sum))]
            runs += self.list_reader.other_runs(self._targets(), may_add_lines)
        variables: list[Sequence[LineRun | Choice]] = [runs, *map(self._choices, self.fields)]
        return Ranking(variables, self._judge, HOLDS * len(self._checker.equations)).best(_MAX_READINGS)

    def doubts(self, best: TotalsReading, rivals: Sequence[TotalsReading]) -> list[FieldError]:
        """Why a person should look at `best`, apart from a sum that fails."""
        doubts = list(self._missed_totals(best))
        for name, larger in self._larger_totals(best.choices, best.run).items():
            doubts.append(FieldError(self._place + name, f"the text also gives {larger:f} for it, which is more"))
        changed = [name for name, choice in best.choices.items() if choice.value != self._said(name)]
        if best.balance.fails or not (changed or not best.run.is_models):
            return doubts
        for rival in rivals:
            if not rival.balance.fails and (difference := self._difference(best, rival)):
                doubts.append(difference)
                break
        for name in changed:
            doubts += self._doubts_of_a_change(name, best)
        if self.list_reader and not best.run.is_models:
            doubts += self._doubts_of_a_list(self.list_reader, best)
        return doubts

    def _said(self, name: str) -> Decimal | None:
        return self._answer.number(self._place + name)

    def _targets(self) -> set[Decimal]:
        """What the list may add up to: a printed amount, or a total with or without one of the labelled charges."""
        amounts = {number.value for number in self._numbers if number.is_amount}
        labelled = [number for number in self._numbers if number.is_amount and number.label][-30:]
        totals = {one.value for one in labelled if one.label and one.label.role in ("subtotal", "total")}
        totals |= {said for field in self.fields if (said := self._said(field.pointer)) is not None}
        return amounts | totals | {total + sign * one.value for total in totals for one in labelled for sign in (1, -1)}

    def _choices(self, field: NumberField) -> list[Choice]:
        said = self._said(field.pointer)
        change = self._answer.change_cost(self._place + field.pointer)
        labelled = self._labelled[field.pointer]
        # A total that the text names can only be one of those that it names, or a wrong sum could be explained away.
        is_bound = bool(labelled) and (field.has_equation or any(number.value == said for number in labelled))
        if is_bound and not field.has_equation:
            change += 3  # The model and the label agree on this charge.
        choices = []
        for number in self._numbers:
            is_said = number.value == said
            if not field.can_hold(number):
                continue
            fit = self._fit(field, number)
            if not (is_said or number.is_amount or (fit == 0 and not number.is_percent)):
                continue
            if (is_bound and fit > 2) or (fit >= _OTHER_LABEL and not is_said):
                continue
            if is_said:
                choices.append(Choice(said, number, (fit if fit != _UNLABELLED else 1.5) + min(number.oddness, 1)))
            else:
                choices.append(Choice(number.value, number, fit + number.oddness + change))
        choices = self._few(choices)
        if said is not None and not is_bound and not any(choice.value == said for choice in choices):
            choices.append(Choice(said, None, 1.5 if field.is_quoted else 0))
        if (field.is_nullable or said is None) and not is_bound:
            choices.append(Choice(None, None, change * (said is not None)))
        return choices

    def _few(self, choices: list[Choice]) -> list[Choice]:
        """The cheapest, and of equal ones first those that the model's own sums give, then those after the list."""
        expressions = [one for equation in self._checker.equations.values() for one in equation.expressions]
        computed = {found.value for one in expressions if (found := self._checker.computed(one, self._stated))}
        end = self.list_reader.end if self.list_reader else self._within.stop

        def rank(choice: Choice) -> tuple[float, bool, int]:
            assert choice.number is not None
            return choice.cost, choice.value not in computed, abs(choice.number.row - end)

        return sorted(choices, key=rank)[:_MAX_CHOICES]

    def _under_own_label(self, field: NumberField) -> list[PrintedNumber]:
        """The amounts that stand under the field's own label and nothing else."""
        is_shared = field.role is not None and sum(other.role == field.role for other in self.fields) > 1
        amounts = [number for number in self._numbers if number.is_amount and field.can_hold(number)]
        if field.role is None or is_shared:
            return [number for number in amounts if plain_words(number.caption) == field.words]
        return [number for number in amounts if self._fit(field, number) == 0]

    def _fit(self, field: NumberField, number: PrintedNumber) -> float:
        """How badly the words before a number suit a field."""
        label = number.label
        if label is None or field.role is None:
            if field.words and plain_words(number.caption).endswith(field.words):
                return 0
            return _UNLABELLED
        if label.role == field.role:
            return 0 if label.is_plain else 1
        if {label.role, field.role} == {"subtotal", "total"}:
            return 2.1
        if (field.role, label.role) == ("total", "payment"):
            return 3.5
        if (field.role, label.role) == ("tax", "total") and self._follows_an_amount(number):
            return 1.5  # As in "合计 ¥100.00 ¥13.00".
        return _OTHER_LABEL

    def _follows_an_amount(self, number: PrintedNumber) -> bool:
        return any(other.start < number.start for other in self._answer.rows.rows[number.row].amounts)

    def _judge(self, picked: Sequence[LineRun | Choice]) -> TotalsReading | None:
        run = picked[0]
        assert isinstance(run, LineRun)
        choices = {
            field.pointer: one for field, one in zip(self.fields, picked[1:], strict=True) if isinstance(one, Choice)
        }
        cost = run.cost
        for field in self.fields:
            choice = choices[field.pointer]
            if choice.number is not None and choice.number.row in run.rows:
                if not self._may_share_a_row(field, choice.number, run):
                    return None
                cost += 3 * (choice.number in run.amounts or self._fit(field, choice.number) > 1)
        sums = {name: total for name, total in self._stated.items() if "/*" in name and run.is_models}
        if run.total is not None:
            sums[self._sum] = run.total
        balance = balance_of(self._checker, choices, sums, run.values)
        for field in self.fields:
            number = choices[field.pointer].number
            if balance.confirmed and number and field.pointer not in balance.confirmed and not number.is_amount:
                cost += 2
            if choices[field.pointer].value is None:
                cost += _MISSED_LABEL * any(one.row not in run.rows for one in self._labelled[field.pointer])
            if self._drops_an_amount(field, choices, run) and (field.has_equation or not balance.confirmed):
                return None
        for name, larger in self._larger_totals(choices, run).items():
            cost += FAILS if larger == self._said(name) else _LARGER_TOTAL
        explained = {choice.value for choice in choices.values()} | {run.total and run.total.value}
        cost += 2 * (not self._subtotals <= explained)
        if self._answer_fails and not (balance.fails or balance.confirmed):
            cost += FAILS  # Leaving nothing to check is no better than failing.
        if self.list_reader and self._sum not in balance.confirmed and run.added:
            # With no sum to confirm them, rows become lines only where the model was unsure of its list.
            cost += run.added * (0.2 + self._answer.confidence(self.list_reader.place) ** 2)
        return TotalsReading(run, choices, balance, cost + balance.cost)

    def _larger_totals(self, choices: dict[str, Choice], run: LineRun) -> dict[str, Decimal]:
        """For a total, an amount that the text also calls the total, and that is larger than any chosen sum."""
        sums = [choices[name].value for name in self._checker.equations]
        largest = max(abs(value or 0) for value in [*sums, run.total and run.total.value])
        return {
            field.pointer: number.value
            for field in self.fields
            if field.role == "total" and choices[field.pointer].value is not None
            for number in self._labelled[field.pointer]
            if abs(number.value) > largest + _ROUNDED_OFF
        }

    def _drops_an_amount(self, field: NumberField, choices: dict[str, Choice], run: LineRun) -> bool:
        """Whether a value that the model may well be right about becomes null, and stands in no other field."""
        said = self._said(field.pointer)
        if said is None or choices[field.pointer].value is not None:
            return False
        if said in run.values or any(choice.value == said for choice in choices.values()):
            return False
        numbers = [number for number in self._answer.rows.with_value(said) if number.row not in run.rows]
        fitting = [number for number in numbers if self._fit(field, number) <= _UNLABELLED]
        return any(number.is_amount or field.role is None for number in fitting)

    def _may_share_a_row(self, field: NumberField, number: PrintedNumber, run: LineRun) -> bool:
        """A number in a line's row is the line's, unless it has a label or the document has that one line."""
        if number not in run.amounts and self._fit(field, number) <= 1:
            return True
        if number.value != self._said(field.pointer):
            return False
        if not field.is_nullable or (field.has_equation and len(run.lines) == 1):
            return True
        is_lines = number in run.amounts or number in self._answer.rows.rows[number.row].product
        return number.is_amount and not is_lines and len(run.rows) == 1

    def _missed_totals(self, best: TotalsReading) -> Iterator[FieldError]:
        """A total that is null although a row names one, whose amount may be illegible."""
        for field in self.fields:
            if field.role != "total" or best.choices[field.pointer].value is not None:
                continue
            for index in self._within:
                text = self._answer.rows.rows[index].text
                label = label_of(text) if index not in best.run.rows and regex.search(r"\d", text) else None
                if label and (label.role == "total" or (label.role == "payment" and label.is_plain)):
                    yield FieldError(self._place + field.pointer, f'it is null, but the text has "{text.strip()[:60]}"')
                    break

    def _difference(self, best: TotalsReading, rival: TotalsReading) -> FieldError | None:
        """A rival that only leaves out a value, or repeats one, is not another reading."""
        if not best.balance.confirmed or len(rival.balance.confirmed) < len(best.balance.confirmed):
            return None
        is_complete = len(rival.run.amounts) == len(rival.run.lines)
        if self.list_reader and is_complete and _nonzero(best.run) != _nonzero(rival.run):
            return FieldError(self.list_reader.place, "other rows of the text add up as well")
        for name, choice in best.choices.items():
            other = rival.choices[name].value
            is_moved = other is None and choice.value in rival.values and not self._checker.equations.get(name)
            if choice.value and other != choice.value and (other is not None or is_moved):
                return FieldError(self._place + name, f"the text also adds up if this is {other or 'null'}")
        return None

    def _doubts_of_a_change(self, name: str, best: TotalsReading) -> Iterator[FieldError]:
        field = next(field for field in self.fields if field.pointer == name)
        value = best.choices[name].value
        if value and name not in best.balance.confirmed:
            yield FieldError(self._place + name, "it was taken from the text by its label, and no sum confirms it")
        said = self._said(name)
        if self._drops_an_amount(field, best.choices, best.run):
            yield FieldError(self._place + name, f"the sums hold only without {said:f} here")
        is_explained = said in best.values or (best.run.total is not None and said == best.run.total.value)
        if (
            said
            and value is not None
            and not is_explained
            and any(number.value == said for number in self._labelled[name])
        ):
            yield FieldError(self._place + name, f"the text also gives {said:f} for it, which does not add up")

    def _doubts_of_a_list(self, reader: ListReader, best: TotalsReading) -> Iterator[FieldError]:
        if self._sum not in best.balance.confirmed:
            yield FieldError(reader.place, "it was changed to follow the text's rows, and no sum confirms it")
        for amount in reader.left_out(best.run):
            if amount.value not in best.values:
                row = " ".join(self._answer.rows.rows[amount.row].text.split())
                yield FieldError(reader.place, f'it adds up only without the row "{row[:60]}"')
                break


def _nonzero(run: LineRun) -> list[Decimal]:
    return [number.value for number in run.amounts if number.value]
