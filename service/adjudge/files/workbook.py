"""One sheet of a workbook."""

import re
import zipfile
import zlib
from collections.abc import Sequence
from datetime import date
from functools import partial, reduce
from itertools import islice
from pathlib import Path

import numpy as np
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetVisibleEnum,
)

from adjudge.files.body import Body, to_sheet
from adjudge.files.header import HEAD_ROWS, Line, find_top
from adjudge.files.layout import Account, FileOptions
from adjudge.files.limits import Limits
from adjudge.files.text import CHUNK
from adjudge_models import Cells, InputError, Sheet
from adjudge_models.columns.spelling import fold, quoted, spell

_FILLED_CELL = re.compile(rb"""r=["']([A-Z]{1,3})(\d{1,9})["'][^>/]*>""")
_CELL_BYTES = 32


def read_workbook(path: Path, options: FileOptions, limits: Limits, account: Account) -> Sheet:
    try:
        if zipfile.is_zipfile(path):
            _check_size(path, limits)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            sheet = _choose(workbook, options.sheet)
            account.file.sheet = sheet.name
            limits.check_shape(sheet.height - 1, sheet.width)
            grid: Sequence[Sequence[object]] = sheet.to_python(
                skip_empty_area=True, preserve_errors=True
            )
    except (CalamineError, zipfile.BadZipFile, zlib.error, RuntimeError, EOFError):
        raise InputError(
            "The file is not a workbook that can be opened. Remove any password and save it as "
            ".xlsx; if it is a zip archive, send the table that is in it."
        ) from None
    first = sheet.start[0] + 1 if sheet.start else 1
    lines = (Line(n, [_text(cell) for cell in row]) for n, row in enumerate(grid, first))
    head = list(islice((line for line in lines if line.filled), HEAD_ROWS))
    top = find_top(head, options.header, account)
    rows = grid[top.body[0].number - first :]
    columns = [Cells.of([_value(cell) for cell in cells]) for cells in zip(*rows, strict=True)]
    body = Body(columns, lambda: top.body[0].number + np.arange(len(rows)))
    return to_sheet(top, body, options.footer, account)


def _value(cell: object) -> float | str | None:
    if isinstance(cell, float | int):
        return cell
    if isinstance(cell, CellError):
        return cell.value
    return cell.isoformat() if isinstance(cell, date) else str(cell) or None


def _text(cell: object) -> str:
    return "" if (value := _value(cell)) is None else spell(value)


def _choose(workbook: CalamineWorkbook, wanted: str | None) -> CalamineSheet:
    names = workbook.sheet_names
    load = partial(workbook.get_sheet_by_name, load_merged_cells=False)
    if wanted is not None:
        found = [name for name in names if fold(name) == fold(wanted)]
        if not found and wanted.isdecimal() and int(wanted):
            found = names[int(wanted) - 1 : int(wanted)]
        if found:
            return load(found[0])
    else:
        shown = (s.name for s in workbook.sheets_metadata if s.visible == SheetVisibleEnum.Visible)
        filled = [sheet for name in shown if (sheet := load(name)).height > 1]
        # Beside a table, a sheet of one short column is a cover or a page of notes.
        tables = [sheet for sheet in filled if sheet.width > 1 or sheet.height > 30] or filled
        if len(tables) == 1:
            return tables[0]
        if not tables:
            raise InputError("The workbook is empty: no visible sheet has a header and rows.")
    listed = ", ".join(map(quoted, names[:20]))
    raise InputError.at("sheet", f"Set the option `sheet` to one of {listed}.")


def _check_size(path: Path, limits: Limits) -> None:
    """Calamine allocates the whole rectangle around a sheet's cells, however few they are."""
    with zipfile.ZipFile(path) as archive:
        limits.check_decoded(sum(part.file_size for part in archive.infolist()))
        for name in archive.namelist():
            rows, columns, carried = 0, 0, b""
            with archive.open(name) as part:
                while name.endswith(".xml") and (chunk := part.read(CHUNK)):
                    if cells := _FILLED_CELL.findall(carried + chunk):
                        letters, digits = map(set, zip(*cells, strict=True))
                        rows = max(rows, *map(int, digits))
                        columns = max(columns, *map(_column_number, letters))
                        limits.check_decoded(rows * columns * _CELL_BYTES)
                    carried = chunk[-200:]


def _column_number(letters: bytes) -> int:
    return reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters, 0)
