"""Decides what a raw column holds, and reads it."""

import math
import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from adjudge_models.arrays import Flags, Floats, Ints
from adjudge_models.columns import spelling
from adjudge_models.columns.bulk import Amounts, among, fold_all, iso_seconds, parse_numbers
from adjudge_models.columns.cells import Cells
from adjudge_models.columns.column import Column, DateColumn, NumberColumn
from adjudge_models.columns.dates import date_from_number, parse_date
from adjudge_models.columns.labels import read_labels
from adjudge_models.columns.numbers import UNITS, parse_number
from adjudge_models.columns.settings import ColumnSettings, ColumnType
from adjudge_models.columns.spelling import quoted, words_of

_MUST_PARSE = 0.99
_BLANKS = spelling.MISSING | spelling.NOT_A_NUMBER | spelling.NO_MEASUREMENT
_CODE = re.compile(r"0[0-9]+|[0-9]{16,}")  # as a number it would lose zeros or digits
_MAGNITUDES = frozenset({"k", "m", "b", "mn", "bn", "mm", "million", "billion", "thousand"})
_DATE_WORDS = frozenset({"date", "datetime", "timestamp", "dob", "datum", "fecha"})
_MOST_MARKS = 200
_PROBE = 100


@dataclass(frozen=True)
class Typed:
    """A column, read."""

    column: Column
    values: Floats
    type: ColumnType
    strays: list[int]
    """Spellings that did not parse and were read as missing."""
    ambiguity: str | None
    """Why the reading is only a guess, and the setting that settles it."""
    needs_format: bool = False
    """Whether that setting is the format. Otherwise it is the type."""


def read_column(name: str, cells: Cells, settings: ColumnSettings | None = None) -> Typed:
    return _Evidence(name, cells, settings or ColumnSettings()).typed()


def evident_convention(column: Column, cells: Cells) -> str | None:
    """The decimal mark or date order that these cells prove, for scoring a file."""
    evidence = _Evidence(column.name, cells, ColumnSettings())
    if isinstance(column, NumberColumn):
        return evidence.proven_mark or (column.decimal_mark if cells.spellings else None)
    return evidence.proven_order if isinstance(column, DateColumn) else None


@dataclass
class _Evidence:
    """What a column's distinct spellings say about its type and format."""

    name: str
    cells: Cells
    settings: ColumnSettings

    def typed(self) -> Typed:
        declared = self.settings.type or self._type_implied_by_settings()
        if declared in ("label", "text"):
            return self._as_labels(declared)
        if declared == "date" or (declared is None and self._is_numbered_dates()):
            return self._as_dates()
        if declared == "number":
            return self._as_numbers()
        if not self.filled:
            return self._as_numbers() if self._is_all_blank() else self._as_labels()
        if self._probe(parse_number) and not self._has_codes():
            numbers = self._as_numbers()
            if self._mostly_parses(numbers):
                return numbers
            if self._mixes_numbers_with_words():
                return self._as_labels(ambiguity=self._mixed("numbers", "number", numbers))
        return self._spelled_out()._as_dates_or_labels()

    def _spelled_out(self) -> "_Evidence":
        if self.cells.numbers is None:
            return self
        return _Evidence(self.name, self.cells.spelled_out(), self.settings)

    def _as_dates_or_labels(self) -> Typed:
        if self._probe(parse_date):
            dates = self._as_dates()
            if self._mostly_parses(dates):
                return dates
            if self.counts[dates.strays].sum() < self.filled / 2:
                return self._as_labels(ambiguity=self._mixed("dates", "date", dates))
        return self._as_labels()

    @cached_property
    def folded(self) -> list[str]:
        return fold_all(self.cells.spellings)

    @cached_property
    def counts(self) -> Ints:
        return self.cells.counts

    @cached_property
    def spelled(self) -> Ints:
        """The spellings that claim to be a value."""
        skipped = _BLANKS | spelling.SPREADSHEET_ERRORS
        return np.flatnonzero(~among(self.folded, skipped) & (self.counts > 0))

    @cached_property
    def plain(self) -> Floats:
        if self.cells.numbers is None:
            return np.empty(0)
        numbers = self.cells.read(np.full(len(self.folded), np.nan))
        empty = np.isnan(numbers)
        return numbers[~empty] if empty.any() else numbers

    @cached_property
    def filled(self) -> int:
        return len(self.plain) + int(self.counts[self.spelled].sum())

    @cached_property
    def written(self) -> Amounts:
        """The spellings of `spelled`, in its order, as numbers."""
        return parse_numbers(self._spelled_texts)

    @cached_property
    def _spelled_texts(self) -> list[str]:
        if len(self.spelled) == len(self.folded):
            return self.folded
        return [self.folded[index] for index in self.spelled.tolist()]

    def _cells_written(self, chosen: Flags) -> int:
        """How many cells have the chosen ones of `spelled`."""
        return int(self.counts[self.spelled[chosen]].sum())

    @cached_property
    def proven_mark(self) -> str | None:
        if not len(self.spelled):
            return None
        return _most_common({m: self._cells_written(self.written.proving(m)) for m in ".,"})

    @cached_property
    def proven_order(self) -> str | None:
        votes: Counter[str] = Counter()
        # Only a date that starts with a day or a month can prove anything.
        starts = np.array(self._spelled_texts, "U3")
        for index in self.spelled[~np.strings.isdigit(starts)].tolist():
            if (moment := parse_date(self.folded[index])) and moment.order:
                votes[moment.order] += int(self.counts[index])
        return _most_common(votes)

    def _type_implied_by_settings(self) -> ColumnType | None:
        if self.settings.format in ("day_first", "month_first"):
            return "date"
        if self.settings.implies_text:
            return "text"
        if self.settings.levels:
            return "label"
        return "number" if self.settings.format or self.settings.special else None

    def _is_all_blank(self) -> bool:
        return not spelling.NO_MEASUREMENT.intersection(self.folded)

    def _is_numbered_dates(self) -> bool:
        if not len(self.plain) or len(self.spelled) or not _DATE_WORDS & set(words_of(self.name)):
            return False
        low, high = self.plain.min(), self.plain.max()
        return high < 3 * low and not math.isnan(date_from_number(low) + date_from_number(high))

    def _probe(self, parse: Callable[[str], object]) -> bool:
        """Spares parsing a million names: does any of a draw of spellings, or of cells, parse?"""
        if len(self.plain) or len(self.spelled) <= 2 * _PROBE:
            return len(self.plain) > 0 or any(map(parse, self._spelled_texts))
        shares, cells = np.random.default_rng(0).random(_PROBE), self.counts[self.spelled].cumsum()
        drawn = np.append(shares * len(cells), np.searchsorted(cells, shares * cells[-1]))
        return any(parse(self._spelled_texts[int(at)]) for at in drawn)

    def _has_codes(self) -> bool:
        codes = [text.isdigit() and bool(_CODE.fullmatch(text)) for text in self._spelled_texts]
        return self._cells_written(np.array(codes, bool)) > (1 - _MUST_PARSE) * self.filled

    def _mostly_parses(self, typed: Typed) -> bool:
        strays = self._cells_written(np.isin(self.spelled, typed.strays))
        return self.filled - strays >= _MUST_PARSE * self.filled

    def _mixes_numbers_with_words(self) -> bool:
        """A few bands such as `3 years` and `10+ years` are labels; many numbers are not."""
        parsed = self.written.parsed
        numbers = len(np.unique(self.plain)) + int(parsed.sum())
        number_cells = len(self.plain) + self._cells_written(parsed)
        words = int((~parsed).sum())
        return numbers > words and (numbers > 20 or numbers > max(4, number_cells / 2))

    def _mixed(self, things: str, kind: str, typed: Typed) -> str:
        examples = ", ".join(quoted(self.cells.spellings[i]) for i in typed.strays[:3])
        return (
            f"It mixes {things} with other cells, such as {examples}. Set columns.{self.name}.type "
            f"to '{kind}' to read those as missing, or to 'label'."
        )

    def _unit(self) -> str:
        named = self.written.units != ""
        votes: Counter[str] = Counter()
        counts = self.counts[self.spelled[named]].tolist()
        for unit, cells in zip(self.written.units[named].tolist(), counts, strict=True):
            votes[unit] += cells
        unit = _most_common(votes) or ""
        if unit in UNITS and unit not in _MAGNITUDES:
            return unit
        # `5k` beside `500` is not 5, and a few `12b` do not give a column a unit.
        return unit if votes[unit] >= _MUST_PARSE * self.filled else ""

    def _as_numbers(self) -> Typed:
        declared = {"decimal_point": ".", "decimal_comma": ","}.get(self.settings.format or "")
        unit, mark = self._unit(), declared or self.proven_mark
        meanings = np.full(len(self.folded), np.nan)
        fits = (self.written.units == "") | (self.written.units == unit)
        meanings[self.spelled[fits]] = self.written.under(mark or ".")[fits]
        values = self.cells.read(meanings)
        special = self.settings.special
        ordinary = values[~np.isin(values, special)] if special else values
        low, high = self.settings.range or _extent(ordinary)
        column = NumberColumn(
            name=self.name,
            has_missing=bool(np.isnan(values).any()),
            marks=self._marks(meanings),
            unit=unit,
            decimal_mark=mark or ".",
            low=low,
            high=high,
            special=special,
            out_of_range=self.settings.out_of_range,
            unseen_special=[code for code in special if code not in values],
        )
        two_way = None if mark else self._two_way_number(unit)
        ambiguity = two_way or self._bare_percent(unit)
        return Typed(column, values, "number", self._strays(meanings), ambiguity, bool(two_way))

    def _two_way_number(self, unit: str) -> str | None:
        doubtful = np.flatnonzero(self.written.ambiguous).tolist()
        # `1.234` throughout is how most tools write three decimals, and `$1,234` is no doubt.
        if not doubtful or unit in ("$", "£") or (self.plain % 1).any():
            return None
        for at in doubtful:
            if "," in self._spelled_texts[at] or unit == "€":
                return (
                    f"{quoted(self.cells.spellings[self.spelled[at]])} could be "
                    f"{self.written.with_point[at]:g} or {self.written.with_comma[at]:g}. "
                    f"Set columns.{self.name}.format to 'decimal_point' or 'decimal_comma'."
                )
        return None

    def _bare_percent(self, unit: str) -> str | None:
        if unit != "%" or self.settings.type:
            return None
        written = self.written
        sizes = np.abs(np.where(written.proving(","), written.with_comma, written.with_point))
        signed = sizes[written.units == "%"].max()
        bare = sizes[written.parsed & (written.units == "")]
        largest = max(bare.max(initial=0), np.abs(self.plain).max(initial=0))
        if largest <= max(1, 2 * signed):
            return None
        return (
            f"Some cells have a % sign and others, such as {largest:g}, do not. Write them all "
            f"one way, or set columns.{self.name}.type to 'number' to take bare cells as fractions."
        )

    def _as_dates(self) -> Typed:
        if self.cells.numbers is not None:
            return self._spelled_out()._as_dates()
        declared = self.settings.format if "first" in (self.settings.format or "") else None
        order, ambiguity = declared or self.proven_order, None
        meanings = np.full(len(self.folded), np.nan)
        meanings[self.spelled] = iso_seconds(self._spelled_texts)
        rest = self.spelled[np.isnan(meanings[self.spelled])].tolist()
        meanings[rest] = [DateColumn.read(self.folded[index], order) for index in rest]
        for index in self._strays(meanings) if order is None else ():
            if moment := parse_date(self.folded[index]):
                meanings[index] = moment.day_first
                ambiguity = ambiguity or (
                    f"In {quoted(self.cells.spellings[index])} the day or the month could come "
                    f"first. Set columns.{self.name}.format to 'day_first' or 'month_first'."
                )
        values = self.cells.read(meanings)
        column = DateColumn(self.name, bool(np.isnan(values).any()), self._marks(meanings), order)
        return Typed(column, values, "date", self._strays(meanings), ambiguity, bool(ambiguity))

    def _strays(self, meanings: Floats) -> list[int]:
        unread = np.flatnonzero(np.isnan(meanings) & (self.counts > 0)).tolist()
        return [index for index in unread if self.folded[index] not in _BLANKS]

    def _marks(self, meanings: Floats) -> list[str]:
        unread = np.flatnonzero(np.isnan(meanings))
        commonest = unread[np.argsort(-self.counts[unread], kind="stable")[:_MOST_MARKS]]
        return sorted({self.folded[index] for index in commonest.tolist()})

    def _as_labels(self, declared: ColumnType | None = None, ambiguity: str | None = None) -> Typed:
        cells = self.cells.spelled_out()
        folded = self.folded if cells is self.cells else fold_all(cells.spellings)
        column, values, is_text = read_labels(self.name, cells, folded)
        return Typed(column, values, declared or ("text" if is_text else "label"), [], ambiguity)


def _most_common(votes: Mapping[str, int]) -> str | None:
    return max(sorted(vote for vote in votes if votes[vote]), key=votes.__getitem__, default=None)


def _extent(values: Floats) -> tuple[float, float]:
    low, high = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
    return (float(low), float(high)) if low <= high else (0.0, 0.0)
