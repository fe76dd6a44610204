"""Parquet, whose columns come typed."""

from pathlib import Path

import polars as pl

from adjudge.errors import TooLargeError
from adjudge.files.cells import to_cells
from adjudge.files.header import name_columns
from adjudge.files.layout import Account
from adjudge.files.limits import LONGEST_LINE, Limits
from adjudge_models import Cells, InputError, Sheet


def read_parquet(path: Path, limits: Limits, account: Account) -> Sheet:
    try:
        table = pl.scan_parquet(path, glob=False)
        schema = table.collect_schema()
        for name, kind in schema.items():
            if kind.is_nested():
                raise InputError.at(name, "A value cannot be nested; give each part a column.")
        limits.check_shape(table.select(pl.len()).collect().item(), len(schema))
        columns = [_cells(column) for column in table.collect().iter_columns()]
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise InputError(
            "The Parquet file is damaged, or has a column that is not numbers, text or dates."
        ) from None
    if not columns or not len(columns[0]):
        raise InputError("The Parquet file has no rows.")
    return Sheet(dict(zip(name_columns(schema.names(), account), columns, strict=True)))


def _cells(column: pl.Series) -> Cells:
    kind = column.dtype
    if kind == pl.Float64 and not column.is_infinite().any():
        return Cells(column.to_numpy(writable=True), None, [])
    if isinstance(kind, pl.Duration):
        text = (column.dt.total_microseconds() / 1e6).cast(pl.String) + " seconds"
    elif isinstance(kind, pl.Datetime):
        text = column.dt.convert_time_zone("UTC").dt.to_string("%Y-%m-%dT%H:%M:%S%.f")
    else:
        # Through text a 32-bit 0.1 stays 0.1, and a long id keeps its digits.
        text = column.cast(pl.String)
    if (text.str.len_bytes() > LONGEST_LINE).any():
        raise TooLargeError(f"A cell is longer than {LONGEST_LINE:,} bytes.")
    return to_cells(text.replace("", None))
