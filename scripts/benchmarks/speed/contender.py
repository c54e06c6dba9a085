"""What the benchmark asks of Tenon and of each peer."""

import json
import resource
import sys
import time
from typing import Any

from speed.work import Task

MAX_TOKENS = 256


class Contender:
    product_seconds: float | None = None
    """Spent in the model's linear layers, where that can be seen."""

    def solve(self, tasks: list[Task]) -> list[Any]:
        """The value for each task, or None."""
        raise NotImplementedError

    def warm_up(self, tasks: list[Task]) -> None:
        """Pay for compiling, and for the prompt that tasks like these share."""
        self.solve(tasks)

    def cpu_seconds(self) -> float:
        """Used so far. With one thread, it compares contenders even on a busy machine."""
        return time.process_time()

    def peak_bytes(self) -> int:
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)

    def close(self) -> None:
        """Stop whatever was started."""

    def timed(self, product: Any) -> Any:
        """`product`, with its time counted. For the CPU only: on a GPU, a call returns before its work is done."""
        self.product_seconds = self.product_seconds or 0.0

        def call(states: Any) -> Any:
            began = time.perf_counter()
            result = product(states)
            self.product_seconds += time.perf_counter() - began
            return result

        return call


def first_json(reply: str) -> Any:
    try:
        return json.JSONDecoder().raw_decode(reply, max(reply.find("{"), 0))[0]
    except ValueError:
        return None
