"""Timing by turns, since a shared machine's speed drifts from minute to minute."""

import time
from collections.abc import Callable
from typing import Any

_TURNS, _SECONDS_A_SIDE = 3, 1.0
_REST_SECONDS = 0.12  # OpenBLAS's and OpenMP's threads spin about this long after their work.


def race(*sides: Callable[[], Any], repeats: int = 5) -> tuple[list[float], list[Any]]:
    """Each side's best time, and its result. Slow work gets fewer turns."""
    best, results, spent = [float("inf")] * len(sides), [None] * len(sides), 0.0
    for _ in range(_TURNS):
        for index, side in enumerate(sides):
            time.sleep(_REST_SECONDS)
            for _ in range(repeats):
                results[index], seconds = timed(side)
                best[index], spent = min(best[index], seconds), spent + seconds
                if seconds > _REST_SECONDS:
                    break
        if spent > _SECONDS_A_SIDE * len(sides):
            break
    return best, results


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    started = time.perf_counter()
    return work(), time.perf_counter() - started
