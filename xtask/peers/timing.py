"""How every Python peer is timed and reports: `python SCRIPT TASK` prints one JSON line.

Inputs and outputs are files in the current directory.
"""

import json
import sys
import time
from collections.abc import Callable, Mapping
from typing import TypeVar

T = TypeVar("T")

BUDGET_SECONDS = 2.0
MIN_RUNS = 2

Result = tuple[float, float]
"""Seconds for one unit of work, and a checksum that the product must match."""


def measure_min_time(
    work: Callable[[], T], units: int = 1, prepare: Callable[[], None] = lambda: None
) -> tuple[float, T]:
    """The minimum time per unit over as many runs as fit the budget, and the last run's result.

    Imports and `prepare` are not timed, and the minimum excludes compilation and cold caches.
    """
    deadline = time.monotonic() + BUDGET_SECONDS
    times: list[float] = []
    while True:
        prepare()
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
        if len(times) >= MIN_RUNS and time.monotonic() > deadline:
            return min(times) / units, result


def main(tasks: Mapping[str, Callable[[], Result]]) -> None:
    seconds, check = tasks[sys.argv[1]]()
    print(json.dumps({"seconds": seconds, "check": check}))
