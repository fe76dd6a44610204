"""Plain CSV: UTF-8, commas, and a header in the first row."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl

from adjudge.files.cells import to_cells
from adjudge_models import InputError, Sheet
from adjudge_models.columns.spelling import fold

_SEPARATORS = {";": "semicolons", "\t": "tabs", "|": "bars"}

# Polars quotes the file in its messages, so they are recognised here and never passed on.
_CAUSES = {
    "utf-8": "The file is not UTF-8 text. Save it as CSV UTF-8.",
    "more fields": (
        "A row has more cells than the first row. Put the header first, separate cells with "
        "commas, and quote any cell that holds one."
    ),
}
_OTHER_CAUSE = 'The file is not valid CSV. Look for a stray or unclosed quote (").'


def read_csv(source: Path | bytes) -> Sheet:
    try:
        # Polars would rename a repeated header without a word, so it is read as a row.
        frame = pl.read_csv(
            source, has_header=False, infer_schema=False, null_values="", glob=False
        )
    except pl.exceptions.NoDataError:
        raise InputError("The file is empty. Send a CSV file with a header row.") from None
    except (pl.exceptions.PolarsError, OSError) as error:
        causes = (cause for sign, cause in _CAUSES.items() if sign in str(error).lower())
        raise InputError(next(causes, _OTHER_CAUSE)) from None
    frame = _without_blanks(frame)
    if frame.height < 2:
        raise InputError(
            "The file has no rows below its header. Lines must end in LF or CRLF; "
            "with curl, send it with --data-binary, since -d drops line ends."
        )
    names, columns = _names(frame.row(0)), frame.slice(1).iter_columns()
    with ThreadPoolExecutor(pl.thread_pool_size()) as threads:
        return Sheet(dict(zip(names, threads.map(to_cells, columns), strict=True)))


def _without_blanks(frame: pl.DataFrame) -> pl.DataFrame:
    """Drop the rows and columns that hold nothing at all, not even a name."""
    # A blank line, even of spaces, is null after its first cell. Most files are spared the scan.
    if all(frame.null_count().row(0)[1:]):
        frame = frame.filter(pl.any_horizontal(pl.all().str.strip_chars() != ""))
    return frame.select(column.name for column in frame if column.count())


def _names(header: tuple[str | None, ...]) -> list[str]:
    if header.count(None) > len(header) / 2:
        raise InputError(
            "Most columns have no name in the first row. Remove any title above the header."
        )
    names = [(cell or "").strip() or f"column_{n}" for n, cell in enumerate(header, 1)]
    for separator, called in _SEPARATORS.items():
        if len(names) == 1 and separator in names[0]:
            raise InputError(f"The cells are separated by {called}. Save the file with commas.")
    seen = set()
    for name in names:
        if fold(name) in seen:
            message = "Two columns have this name, case and spacing aside. Give each its own."
            raise InputError.at(name, message)
        seen.add(fold(name))
    return names
