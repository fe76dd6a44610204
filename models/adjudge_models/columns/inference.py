"""Decides what a raw column holds, and reads it."""

import math
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from adjudge_models.arrays import Floats, Ints
from adjudge_models.columns import spelling
from adjudge_models.columns.cells import Cells
from adjudge_models.columns.column import (
    Column,
    DateColumn,
    LabelColumn,
    NumberColumn,
    are_two_letter_codes,
)
from adjudge_models.columns.dates import date_from_number, parse_date
from adjudge_models.columns.numbers import UNITS, Written, parse_number
from adjudge_models.columns.settings import ColumnSettings, ColumnType
from adjudge_models.columns.spelling import fold, label_key, quoted, words_of

MUST_PARSE = 0.99
_BLANKS = spelling.MISSING | spelling.NOT_A_NUMBER | spelling.NO_MEASUREMENT
_CODE = re.compile(r"0[0-9]+|[0-9]{16,}")  # as a number it would lose zeros or digits
_MAGNITUDES = frozenset({"k", "m", "b", "mn", "bn", "mm", "million", "billion", "thousand"})
_DATE_WORDS = frozenset({"date", "datetime", "timestamp", "dob", "datum", "fecha"})
_MOST_MARKS = 200
_PROBE = 2_000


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
        if self._probe(parse_date):
            dates = self._as_dates()
            if self._mostly_parses(dates):
                return dates
            if self.counts[dates.strays].sum() < self.filled / 2:
                return self._as_labels(ambiguity=self._mixed("dates", "date", dates))
        return self._as_labels()

    @cached_property
    def folded(self) -> list[str]:
        return [fold(text) for text in self.cells.spellings]

    @cached_property
    def counts(self) -> Ints:
        return self.cells.counts

    @cached_property
    def spelled(self) -> list[int]:
        """The spellings that claim to be a value."""
        skipped = _BLANKS | spelling.SPREADSHEET_ERRORS
        return [i for i, text in enumerate(self.folded) if text not in skipped and self.counts[i]]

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
    def written(self) -> dict[int, Written]:
        return {i: number for i in self.spelled if (number := parse_number(self.folded[i]))}

    @cached_property
    def proven_mark(self) -> str | None:
        return self._most_common({i: number.mark for i, number in self.written.items()})

    @cached_property
    def proven_order(self) -> str | None:
        # Only a date that starts with a day or a month can prove anything.
        short = (i for i in self.spelled if not self.folded[i][:3].isdigit())
        moments = {i: parse_date(self.folded[i]) for i in short}
        return self._most_common({i: moment.order for i, moment in moments.items() if moment})

    def _most_common(self, votes: dict[int, str | None]) -> str | None:
        tally: Counter[str] = Counter()
        for index, vote in votes.items():
            if vote:
                tally[vote] += int(self.counts[index])
        return max(sorted(tally), key=tally.__getitem__, default=None)

    def _type_implied_by_settings(self) -> ColumnType | None:
        if self.settings.format in ("day_first", "month_first"):
            return "date"
        return "number" if self.settings.format or self.settings.special else None

    def _is_all_blank(self) -> bool:
        return not spelling.NO_MEASUREMENT.intersection(self.folded)

    def _is_numbered_dates(self) -> bool:
        if not len(self.plain) or self.spelled or not _DATE_WORDS & set(words_of(self.name)):
            return False
        low, high = self.plain.min(), self.plain.max()
        return high < 3 * low and not math.isnan(date_from_number(low) + date_from_number(high))

    def _probe(self, parse: Callable[[str], object]) -> bool:
        """Spares parsing a million names: do any of a spread of the spellings parse?"""
        sample = self.spelled[:: max(1, len(self.spelled) // _PROBE)]
        return len(self.plain) > 0 or any(parse(self.folded[i]) for i in sample)

    def _has_codes(self) -> bool:
        codes = [i for i in self.spelled if _CODE.fullmatch(self.folded[i])]
        return bool(self.counts[codes].sum() > (1 - MUST_PARSE) * self.filled)

    def _mostly_parses(self, typed: Typed) -> bool:
        strays = set(typed.strays).intersection(self.spelled)
        return bool(self.filled - self.counts[list(strays)].sum() >= MUST_PARSE * self.filled)

    def _mixes_numbers_with_words(self) -> bool:
        """A few bands such as `3 years` and `10+ years` are labels; many numbers are not."""
        numbers = len(np.unique(self.plain)) + len(self.written)
        number_cells = len(self.plain) + self.counts[list(self.written)].sum()
        words = len(self.spelled) - len(self.written)
        return numbers > words and (numbers > 20 or numbers > max(4, number_cells / 2))

    def _mixed(self, things: str, kind: str, typed: Typed) -> str:
        examples = ", ".join(quoted(self.cells.spellings[i]) for i in typed.strays[:3])
        return (
            f"It mixes {things} with other cells, such as {examples}. Set columns.{self.name}.type "
            f"to '{kind}' to read those as missing, or to 'label'."
        )

    def _unit(self) -> str:
        unit = self._most_common({i: number.unit for i, number in self.written.items()}) or ""
        cells = self.counts[[i for i, number in self.written.items() if number.unit == unit]].sum()
        if unit in UNITS and unit not in _MAGNITUDES:
            return unit
        # `5k` beside `500` is not 5, and a few `12b` do not give a column a unit.
        return unit if cells >= MUST_PARSE * self.filled else ""

    def _as_numbers(self) -> Typed:
        declared = {"decimal_point": ".", "decimal_comma": ","}.get(self.settings.format or "")
        unit, mark = self._unit(), declared or self.proven_mark
        meanings = np.full(len(self.folded), np.nan)
        for index, number in self.written.items():
            if number.unit in ("", unit):
                meanings[index] = number.under(mark or ".")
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
            unseen_special=[code for code in special if code not in values],
        )
        ambiguity = (None if mark else self._two_way_number(unit)) or self._bare_percent(unit)
        return Typed(column, values, "number", self._strays(meanings), ambiguity)

    def _two_way_number(self, unit: str) -> str | None:
        fractions = bool((self.plain % 1).any()) if self.written else False
        for index, number in self.written.items():
            # `1.234` throughout is how most tools write three decimals, and `$1,234` is no doubt.
            two_ways = "," in self.folded[index] or unit == "€"
            if number.is_ambiguous and two_ways and unit not in ("$", "£") and not fractions:
                return (
                    f"{quoted(self.cells.spellings[index])} could be {number.with_point:g} or "
                    f"{number.with_comma:g}. Set columns.{self.name}.format to 'decimal_point' "
                    "or 'decimal_comma'."
                )
        return None

    def _bare_percent(self, unit: str) -> str | None:
        if unit != "%" or self.settings.type:
            return None
        sizes = {i: abs(number.under(number.mark or ".")) for i, number in self.written.items()}
        signed = max(size for i, size in sizes.items() if self.written[i].unit == "%")
        bare = [size for i, size in sizes.items() if not self.written[i].unit]
        largest = max([*bare, np.abs(self.plain).max(initial=0)])
        if largest <= max(1, 2 * signed):
            return None
        return (
            f"Some cells have a % sign and others, such as {largest:g}, do not. Write them all "
            f"one way, or set columns.{self.name}.type to 'number' to take bare cells as fractions."
        )

    def _as_dates(self) -> Typed:
        if self.cells.numbers is not None:
            return _Evidence(self.name, self.cells.spelled_out(), self.settings)._as_dates()
        declared = self.settings.format if "first" in (self.settings.format or "") else None
        order, ambiguity = declared or self.proven_order, None
        meanings = np.full(len(self.folded), np.nan)
        meanings[self.spelled] = [DateColumn.read(self.folded[i], order) for i in self.spelled]
        for index in self._strays(meanings) if order is None else ():
            if moment := parse_date(self.folded[index]):
                meanings[index] = moment.day_first
                ambiguity = ambiguity or (
                    f"In {quoted(self.cells.spellings[index])} the day or the month could come "
                    f"first. Set columns.{self.name}.format to 'day_first' or 'month_first'."
                )
        values = self.cells.read(meanings)
        column = DateColumn(self.name, bool(np.isnan(values).any()), self._marks(meanings), order)
        return Typed(column, values, "date", self._strays(meanings), ambiguity)

    def _strays(self, meanings: Floats) -> list[int]:
        unread = np.flatnonzero(np.isnan(meanings) & (self.counts > 0)).tolist()
        return [index for index in unread if self.folded[index] not in _BLANKS]

    def _marks(self, meanings: Floats) -> list[str]:
        unread = np.flatnonzero(np.isnan(meanings))
        commonest = unread[np.argsort(-self.counts[unread], kind="stable")[:_MOST_MARKS]]
        return sorted({self.folded[index] for index in commonest.tolist()})

    def _as_labels(self, declared: ColumnType | None = None, ambiguity: str | None = None) -> Typed:
        cells = self.cells.spelled_out()
        counts = cells.counts.tolist()
        keys = [label_key(text) for text in cells.spellings]
        marks = _label_marks(set(keys))
        keys = _merge_yes_and_no(keys, marks)
        # Codes follow the sorted keys, so the order of the rows changes nothing.
        best: dict[str, int] = {}
        for index in sorted(range(len(keys)), key=lambda i: (-counts[i], cells.spellings[i])):
            if counts[index] and keys[index] not in marks:
                best.setdefault(keys[index], index)
        codes = {key: float(code) for code, key in enumerate(sorted(best))}
        values = cells.read([codes.get(key, math.nan) for key in keys])
        sizes = np.bincount(values[~np.isnan(values)].astype(np.int64), minlength=len(codes))
        column = LabelColumn(
            name=self.name,
            has_missing=bool(sizes.sum() < len(values)),
            marks=sorted(marks),
            labels=[cells.spellings[best[key]].strip() for key in codes],
            is_closed=bool(len(codes) <= 50 and (sizes == 1).sum() < 0.01 * len(values)),
        )
        wordy = sizes[[" " in key for key in codes]].sum() if codes else 0
        is_text = wordy > sizes.sum() / 2 and len(codes) > sizes.sum() / 2
        return Typed(column, values, declared or ("text" if is_text else "label"), [], ambiguity)


def _extent(values: Floats) -> tuple[float, float]:
    low, high = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
    return (float(low), float(high)) if low <= high else (0.0, 0.0)


def _label_marks(keys: set[str]) -> set[str]:
    marks = keys & (spelling.MISSING | spelling.NOT_A_NUMBER | spelling.SPREADSHEET_ERRORS)
    if "na" in marks and are_two_letter_codes(list(keys - marks)):
        marks.remove("na")
    return marks - {"-", "--"} if "+" in keys else marks


def _merge_yes_and_no(keys: list[str], marks: set[str]) -> list[str]:
    """`Y`, `yes` and `TRUE` are one label in a column that holds little but such answers."""
    labels = set(keys) - marks
    if not (labels & spelling.YES and labels & spelling.NO):
        return keys
    others = labels - spelling.YES - spelling.NO
    letters_too = not others or (len(others) == 1 and len(next(iter(others))) > 1)
    same = {
        word: answer
        for answer, words in (("yes", spelling.YES), ("no", spelling.NO))
        for word in words
        if letters_too or len(word) > 1
    }
    return [same.get(key, key) for key in keys]
