"""Work on the rows of a large array, shared among threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import joblib


def by_blocks(rows: int, work: Callable[[slice], object], size: int = 65_536) -> None:
    """Calls `work` on slices that cover the rows. It should release the GIL, as NumPy does."""
    if rows <= size:
        work(slice(0, rows))
        return
    blocks = [slice(start, min(start + size, rows)) for start in range(0, rows, size)]
    with ThreadPoolExecutor(joblib.cpu_count()) as threads:
        list(threads.map(work, blocks))
