"""From a column of text to `Cells`, letting Polars read the plain numbers."""

import numpy as np
import polars as pl

from adjudge_models import Cells
from adjudge_models.arrays import Array, Floats

_LONG_WHOLE_NUMBER = r"^[+-]?[0-9]{16,}$"
_SAMPLE_ROWS = 200


def to_cells(text: pl.Series) -> Cells:
    """Empty cells are null in `text`."""
    # The first rows settle most columns of labels, which spares casting all the rest.
    is_long = len(text) > 100 * _SAMPLE_ROWS
    ruled_out = is_long and _plain_numbers(text.head(_SAMPLE_ROWS)) is None
    if ruled_out or (plain := _plain_numbers(text)) is None:
        return Cells(None, *_spelled(text))
    numbers, rest = plain
    if rest is None:
        return Cells(numbers, None, [])
    return Cells(None if np.isnan(numbers).all() else numbers, *_spelled(rest))


def split_enum(spelled: pl.Series) -> tuple[Array, list[str]]:
    """The codes and spellings of an Enum."""
    assert isinstance(spelled.dtype, pl.Enum)
    codes = spelled.to_physical().cast(pl.Int32).fill_null(-1).to_numpy(writable=True)
    return codes, spelled.dtype.categories.to_list()


def _spelled(text: pl.Series) -> tuple[Array, list[str]]:
    distinct = text.unique(maintain_order=True).drop_nulls()
    if len(distinct) == len(text):
        return np.arange(len(text), dtype=np.int32), distinct.to_list()
    return split_enum(text.cast(pl.Enum(distinct)))


def _plain_numbers(text: pl.Series) -> tuple[Floats, pl.Series | None] | None:
    """The plain numbers, and the other cells if any; `None` if reading so would lose something."""
    numbers, rest = text.cast(pl.Float64, strict=False).to_numpy(writable=True), None
    finite = np.isfinite(numbers)
    if np.count_nonzero(finite) < text.count():
        # Beside "1.234,5" or "3 kg", even "1.234" is for the column's own format to decide.
        if text.filter(~finite).str.contains(r"\d").any():
            return None
        numbers[~finite] = np.nan
        rest = text.set(pl.Series(finite), None)
    if _has_leading_zero(text) or _has_too_many_digits(text, numbers):
        return None
    return numbers, rest


def _has_leading_zero(text: pl.Series) -> bool:
    """`007` is a code. As ":" follows "9", comparing finds one, in half a pattern's time."""
    first = text.min()
    return isinstance(first, str) and any(
        first < f"{sign}0:" and ((text >= f"{sign}00") & (text < f"{sign}0:")).any()
        for sign in ("", "-", "+")
    )


def _has_too_many_digits(text: pl.Series, numbers: Floats) -> bool:
    """Whether a whole number is too long for a float."""
    size = max(np.fmax.reduce(numbers, initial=0), -np.fmin.reduce(numbers, initial=0))
    return bool(size >= 1e15 and text.str.contains(_LONG_WHOLE_NUMBER).any())
