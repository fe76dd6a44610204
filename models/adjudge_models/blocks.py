"""Work on the rows of a large array, shared among threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import joblib

_BLOCK_ROWS = 65_536


def by_blocks(rows: int, work: Callable[[slice], object]) -> None:
    """Calls `work` on slices that cover the rows. It should release the GIL, as NumPy does."""
    if rows <= _BLOCK_ROWS:
        work(slice(0, rows))
        return
    blocks = [slice(start, min(start + _BLOCK_ROWS, rows)) for start in range(0, rows, _BLOCK_ROWS)]
    with ThreadPoolExecutor(joblib.cpu_count()) as threads:
        list(threads.map(work, blocks))
