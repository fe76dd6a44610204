"""A dataset as it is stored: an Arrow IPC file of its cells, from which nothing is lost.

A column NAME is held in `number:NAME` (floats), `text:NAME` (a dictionary), or both.
"""

import io

import numpy as np
import polars as pl

from adjudge.files.cells import from_parts
from adjudge_models import Sheet


def dump_sheet(sheet: Sheet) -> memoryview:
    parts: dict[str, pl.Series] = {}
    for name, cells in sheet.columns.items():
        if cells.codes is not None:
            # A spelling's code is its place in the Enum; -1 takes the null at the end.
            spellings = pl.Series([*cells.spellings, None], dtype=pl.Enum(cells.spellings))
            parts[f"text:{name}"] = spellings.gather(cells.codes)
        if cells.numbers is not None:
            parts[f"number:{name}"] = pl.Series(cells.numbers)
        elif cells.codes is None:
            parts[f"number:{name}"] = pl.Series(np.full(sheet.rows, np.nan))
    file = io.BytesIO()
    pl.DataFrame(parts).write_ipc(file, compression="lz4")
    return file.getbuffer()


def load_sheet(content: bytes) -> Sheet:
    parts = pl.read_ipc(content).to_dict()
    names = dict.fromkeys(part.partition(":")[2] for part in parts)
    return Sheet({n: from_parts(parts.get(f"number:{n}"), parts.get(f"text:{n}")) for n in names})
