"""From a column of text to `Cells`, letting Polars read the plain numbers."""

import polars as pl

from adjudge_models import Cells

# A code with a leading zero, or a whole number too long for a float, is more than its value.
_MORE_THAN_A_NUMBER = r"^[+-]?(?:0[0-9]|[0-9]{16,}$)"
_SAMPLE_ROWS = 200


def to_cells(text: pl.Series) -> Cells:
    """Empty cells are null in `text`."""
    # The first rows settle most columns of labels, which spares casting all the rest.
    if _plain_numbers(text.head(_SAMPLE_ROWS)) is None or (numbers := _plain_numbers(text)) is None:
        return from_parts(None, _spelled(text))
    if numbers.null_count() == text.null_count():
        return from_parts(numbers, None)
    rest = pl.select(pl.when(numbers.is_null()).then(text)).to_series()
    return from_parts(numbers if numbers.count() else None, _spelled(rest))


def from_parts(numbers: pl.Series | None, spelled: pl.Series | None) -> Cells:
    """`spelled` is an Enum."""
    values = None if numbers is None else numbers.to_numpy(writable=True)
    if spelled is None or not isinstance(spelled.dtype, pl.Enum):
        return Cells(numbers=values, codes=None, spellings=[])
    codes = spelled.to_physical().cast(pl.Int32).fill_null(-1).to_numpy(writable=True)
    return Cells(numbers=values, codes=codes, spellings=spelled.dtype.categories.to_list())


def _spelled(text: pl.Series) -> pl.Series:
    return text.cast(pl.Enum(text.drop_nulls().unique(maintain_order=True)))


def _plain_numbers(text: pl.Series) -> pl.Series | None:
    """The cells that are plain numbers, or `None` if reading them so would lose something."""
    numbers = text.cast(pl.Float64, strict=False)
    if not numbers.is_finite().all():
        numbers = pl.select(pl.when(numbers.is_finite()).then(numbers)).to_series()
    # Beside "1.234,5" or "3 kg", even "1.234" is for the column's own format to decide.
    if text.filter(numbers.is_null()).str.contains(r"\d").any():
        return None
    return None if text.str.contains(_MORE_THAN_A_NUMBER).any() else numbers
