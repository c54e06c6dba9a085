"""The cheapest ways to make one choice for each of several variables. A cost is about a negative log-probability."""

import heapq
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from workflows.shape.deadline import check_deadline

MARGIN = 2.0
"""A second reading whose cost is this near the best one's is a real alternative."""


class Costed(Protocol):
    @property
    def cost(self) -> float: ...


C = TypeVar("C", bound=Costed)
R = TypeVar("R", bound=Costed)


@dataclass(frozen=True)
class Ranking(Generic[C, R]):
    """`judge` makes a result of one choice for each variable, or refuses them with None.

    The result costs what its choices do, plus any amount, or less by at most `most_gained`.
    """

    variables: Sequence[Sequence[C]]
    judge: Callable[[Sequence[C]], R | None]
    most_gained: float

    def best(self, limit: int) -> list[R]:
        """The cheapest result and those within MARGIN of it, in order. At most `limit` combinations are judged."""
        variables = [sorted(choices, key=lambda choice: choice.cost) for choices in self.variables]
        if not all(variables):
            return []
        due = [(sum(choices[0].cost for choices in variables), (0,) * len(variables), 0)]
        results: list[R] = []
        bound = float("inf")
        for _ in range(limit):
            if not due or due[0][0] - self.most_gained > bound:
                break
            check_deadline()
            cost, ranks, first = heapq.heappop(due)
            result = self.judge([choices[rank] for choices, rank in zip(variables, ranks, strict=True)])
            if result is not None:
                results.append(result)
                bound = min(bound, result.cost + MARGIN)
            # Only the variables from the last one that was raised are raised, so that no combination comes twice.
            for at in range(first, len(variables)):
                if ranks[at] + 1 < len(variables[at]):
                    more = variables[at][ranks[at] + 1].cost - variables[at][ranks[at]].cost
                    heapq.heappush(due, (cost + more, (*ranks[:at], ranks[at] + 1, *ranks[at + 1 :]), at))
        return sorted((result for result in results if result.cost <= bound), key=lambda result: result.cost)
