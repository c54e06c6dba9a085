"""The likeliest reading of an object whose numbers stand under labels, with the list that they sum up."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

from workflows.extract.sums.answer import Choice, ModelAnswer, number_field, number_fields
from workflows.extract.sums.balance import FAILS, HOLDS, Balance, balance_of
from workflows.extract.sums.candidates import FieldCandidates
from workflows.extract.sums.lists import LineRun, ListReader
from workflows.extract.sums.ranking import Ranking
from workflows.extract.sums.rows import PrintedNumber
from workflows.shape.equals.checking import SumChecker, numbers_of

_MAX_READINGS = 1500
_MAX_CHARGES = 30
_ROUNDED_OFF = 1  # Two totals that are nearer than this may be one, before and after rounding.
_NO_LIST = LineRun((), None, 0.0, is_models=True)

# What a reading costs for each thing that it leaves unexplained.
_MISSED_LABEL = 3.5
_MISSED_SUBTOTAL = 2.0
_LARGER_TOTAL = 4.5
_ODD_AND_UNCONFIRMED = 2.0


@dataclass(frozen=True)
class TotalsReading:
    run: LineRun
    choices: dict[str, Choice]
    balance: Balance
    cost: float = 0.0

    @cached_property
    def values(self) -> set[Decimal]:
        return {choice.value for choice in self.choices.values() if choice.value is not None}

    def explains(self, value: Decimal | None) -> bool:
        """Whether a value is one of the fields', or the list's sum."""
        return value in self.values or (self.run.total is not None and value == self.run.total.value)

    def drops(self, candidates: FieldCandidates) -> bool:
        """Whether a value that the model may well be right about becomes null, and stands nowhere else."""
        said = candidates.said
        if said is None or self.choices[candidates.field.pointer].value is not None:
            return False
        return said not in self.run.values and said not in self.values and candidates.may_be_right(self.run)


class TotalsReader:
    """Reads the object at `place` from the rows in `within`. Of several sums over lists, only the first is searched."""

    def __init__(self, answer: ModelAnswer, place: str, checker: SumChecker, within: range) -> None:
        self.answer = answer
        self.within = within
        self._checker = checker
        self._numbers = [number for index in within for number in answer.rows.rows[index].numbers]
        self._stated = numbers_of(answer.shape.equations, answer.at(place), place, checker.equations)
        fields = number_fields(answer.shape.outline, place, checker.equations)
        roles = Counter(field.role for field in fields)
        self.candidates = {
            field.pointer: FieldCandidates(answer, place + field.pointer, field, self._numbers, roles[field.role] > 1)
            for field in fields
        }
        terms = [term for equation in checker.equations.values() for term in equation.terms]
        self.list_sum = next((term for term in terms if term.count("/*") == 1 and not term.endswith("/*")), "")
        self.list_reader: ListReader | None = None
        if self.list_sum:
            listed, _, name = self.list_sum.partition("/*")
            column = number_field(answer.shape.outline, f"{place}{listed}/0", name, {})
            self.list_reader = ListReader(answer, place + listed, column, within)

    def readings(self, may_add_lines: bool) -> list[TotalsReading]:
        """The best reading, and then its near rivals."""
        runs = [_NO_LIST]
        if self.list_reader:
            runs = [self.list_reader.models_run(self._stated.get(self.list_sum))]
            runs += self.list_reader.other_runs(self._targets(), may_add_lines)
        choices = [candidates.choices(self._tie_breaker) for candidates in self.candidates.values()]
        variables: list[Sequence[LineRun | Choice]] = [runs, *choices]
        return Ranking(variables, self._judge, HOLDS * len(self._checker.equations)).best(_MAX_READINGS)

    def larger_totals(self, reading: TotalsReading) -> dict[str, Decimal]:
        """For a total, an amount that the text also calls the total, and that is larger than any chosen sum."""
        sums = [reading.choices[name].value for name in self._checker.equations]
        if reading.run.total is not None:
            sums.append(reading.run.total.value)
        largest = max((abs(value) for value in sums if value is not None), default=Decimal(0))
        return {
            name: number.value
            for name, candidates in self.candidates.items()
            if candidates.field.role == "total" and reading.choices[name].value is not None
            for number in candidates.labelled
            if abs(number.value) >= largest + _ROUNDED_OFF
        }

    def _targets(self) -> set[Decimal]:
        """What the list may add up to: a printed amount, or a total with or without one of the labelled charges."""
        amounts = {number.value for number in self._numbers if number.is_amount}
        labelled = [number for number in self._numbers if number.is_amount and number.label][-_MAX_CHARGES:]
        totals = {one.value for one in labelled if one.label and one.label.role in ("subtotal", "total")}
        totals |= {candidates.said for candidates in self.candidates.values() if candidates.said is not None}
        return amounts | totals | {total + sign * one.value for total in totals for one in labelled for sign in (1, -1)}

    def _tie_breaker(self, number: PrintedNumber) -> tuple[bool, int]:
        """First the numbers that the model's own sums give, and then those near the end of the list."""
        end = self.list_reader.end if self.list_reader else self.within.stop
        return number.value not in self._computed, abs(number.row - end)

    @cached_property
    def _computed(self) -> set[Decimal]:
        expressions = [one for equation in self._checker.equations.values() for one in equation.expressions]
        return {found.value for one in expressions if (found := self._checker.computed(one, self._stated))}

    @cached_property
    def _answer_fails(self) -> bool:
        return any(
            self._checker.outcome(one, self._stated).state == "fails" for one in self._checker.equations.values()
        )

    def _judge(self, picked: Sequence[LineRun | Choice]) -> TotalsReading | None:
        run = picked[0]
        assert isinstance(run, LineRun)
        choices = dict(zip(self.candidates, (one for one in picked if isinstance(one, Choice)), strict=True))
        cost = run.cost
        uses = Counter(choice.number for choice in choices.values() if choice.number)
        for name, choice in choices.items():
            if choice.number is not None and uses[choice.number] > 1 and choice.value != self.candidates[name].said:
                return None
            if choice.number is not None and choice.number.row in run.rows:
                if (more := self.candidates[name].cost_in_a_line(choice.number, run)) is None:
                    return None
                cost += more
        sums = {name: total for name, total in self._stated.items() if "/*" in name and run.is_models}
        if run.total is not None:
            sums[self.list_sum] = run.total
        balance = balance_of(self._checker, choices, sums, run.values)
        reading = TotalsReading(run, choices, balance)
        for candidates in self.candidates.values():
            if reading.drops(candidates) and (candidates.field.has_equation or not balance.confirmed):
                return None
        if any(larger == self.candidates[name].said for name, larger in self.larger_totals(reading).items()):
            return None  # The model's total may hold a charge for which the schema has no field.
        cost += balance.cost + self._cost_of_the_unexplained(reading) + self._cost_of_the_unconfirmed(reading)
        return TotalsReading(run, choices, balance, cost)

    def _cost_of_the_unexplained(self, reading: TotalsReading) -> float:
        """For the labelled amounts that the reading has no place for."""
        cost = 0.0
        for name, candidates in self.candidates.items():
            labelled = candidates.labelled
            if reading.choices[name].value is None and any(one.row not in reading.run.rows for one in labelled):
                cost += _MISSED_LABEL
            if candidates.field.role == "subtotal" and not all(reading.explains(one.value) for one in labelled):
                cost += _MISSED_SUBTOTAL
        return cost + _LARGER_TOTAL * len(self.larger_totals(reading))

    def _cost_of_the_unconfirmed(self, reading: TotalsReading) -> float:
        """For what stands in no sum that holds."""
        balance = reading.balance
        cost = 0.0
        for name, choice in reading.choices.items():
            if balance.confirmed and name not in balance.confirmed and choice.number and not choice.number.is_amount:
                cost += _ODD_AND_UNCONFIRMED
        if self._answer_fails and not (balance.fails or balance.confirmed):
            cost += FAILS  # Leaving nothing to check is no better than failing.
        if self.list_reader and self.list_sum not in balance.confirmed:
            # Rows then become lines only where the model was unsure of its list.
            cost += reading.run.added * (0.2 + self.list_reader.confidence**2)
        return cost
