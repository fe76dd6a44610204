"""The body of a CSV file, whose layout is known, as cells."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl

from adjudge.files.cells import to_cells
from adjudge_models import Cells


def scan_cells(path: Path, separator: str, width: int, skip_lines: int) -> list[Cells]:
    """Raises a `PolarsError` on a long row or a stray quote. A short or blank row is padded."""
    columns = scan_text(path, separator, width, skip_lines).iter_columns()
    with ThreadPoolExecutor(pl.thread_pool_size()) as threads:
        return list(threads.map(to_cells, columns))


def scan_text(path: Path, separator: str, width: int, skip_lines: int) -> pl.DataFrame:
    """The file is UTF-8, and its lines end in LF or CRLF."""
    return pl.read_csv(
        path,
        has_header=False,
        separator=separator,
        skip_lines=skip_lines,
        schema={f"column_{n}": pl.String for n in range(1, width + 1)},
        null_values="",
        glob=False,
    )
