"""`1.234` in a file whose other numbers have decimal commas."""

import polars as pl

from adjudge.files.cells import to_cells
from adjudge.files.header import Top
from adjudge.files.layout import Account
from adjudge_models import Cells
from adjudge_models.columns.numbers import parse_number
from adjudge_models.columns.spelling import fold

_GROUPED = r"^\W*[1-9]\d{0,2}(\.\d{3})+(\W*| \w+)$"
_POINTED = r"^\W*\d*\.\d+\W*$"


def has_decimal_commas(columns: list[Cells]) -> bool:
    for cells in columns:
        sample = cells.spellings[:50]
        numbers = [number for text in sample if (number := parse_number(fold(text)))]
        if len(numbers) >= len(sample) / 2 and any(number.mark == "," for number in numbers):
            return True
    return False


def settle_thousands(
    columns: list[Cells], written: pl.DataFrame, top: Top, account: Account
) -> None:
    """Respell `1.234` as `1.234,0`, so that the column alone shows what the file did."""
    doubtful, has_points = [], False
    for n, text in enumerate(written.iter_columns()):
        if not text.str.contains(".", literal=True).any():
            continue
        grouped = text.str.contains(_GROUPED)
        if (text.str.contains(_POINTED) & ~grouped).any():
            has_points = True
        elif grouped.any() and not text.str.contains(r"\d,\d").any():
            doubtful.append(n)
    for n in doubtful:
        name = top.header.cells[n].strip() if top.header else f"column_{n + 1}"
        if has_points:
            message = (
                "The file has both decimal marks, so a cell such as 1.234 is in doubt; it was read "
                "with a decimal point. If it means 1234, save the file with one decimal mark."
            )
        else:
            columns[n] = to_cells(written[:, n].str.replace(r"(\.\d{3})(\D*)$", "${1},0${2}"))
            message = "The file has decimal commas, so a cell such as 1.234 was read as 1234."
        account.warn("thousands_separator", message, name)
