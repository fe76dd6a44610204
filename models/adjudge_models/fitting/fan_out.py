"""Independent fits, side by side."""

from collections.abc import Callable
from typing import TypeVar

import joblib

from adjudge_models.numerics.run import Run

T = TypeVar("T")


def fan_out(work: Callable[[int, Run], T], count: int, run: Run) -> list[T]:
    """Does `work` for 0..count-1 side by side, sharing out the threads and pooling the progress."""
    done = [0.0] * count

    def start(index: int) -> T:
        def progress(share: float) -> None:
            done[index] = share
            run.progress(sum(done) / count)

        result = work(index, Run(run.seed, max(1, run.threads // count), progress))
        progress(1.0)
        return result

    parallel = joblib.Parallel(min(count, run.threads), prefer="threads", batch_size=1)
    return list(parallel(joblib.delayed(start)(index) for index in range(count)))
