"""A points table as a SQLite query, which reads spellings as a request's are read."""

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator

from adjudge_models.columns import spelling
from adjudge_models.columns.column import Column, LabelColumn, NumberColumn
from adjudge_models.columns.schema import Schema
from adjudge_models.encoders.labels import DATE_LABELS
from adjudge_models.scorecards.points import Bin, ColumnPoints, PointsTable

Case = tuple[str, float | None]
"""A condition on `value`, and its points. None is for a value that cannot be read."""

_DATE_PARTS = {
    "weekday": "(strftime('%w', value) + 6) % 7",
    "month": "strftime('%m', value) - 1",
    "hour": "strftime('%H', value) + 0",
}
_ISO_DATE = "trim({0}) || CASE WHEN trim({0}) GLOB '????-[01][0-9]' THEN '-01' ELSE '' END"
# Each space becomes a pair of marks; removing the pairs between spaces leaves one for each run.
_FOLDED = (
    "lower(trim(replace(replace(replace(replace(replace(replace(replace({}, "
    "char(9), ' '), char(10), ' '), char(13), ' '), char(160), ' '), "
    "' ', char(1, 2)), char(2, 1), ''), char(1, 2), ' ')))"
)
_WITHOUT_LAST_ZEROS = (
    "CASE WHEN value GLOB '*[0-9].[0-9]*' AND NOT (value GLOB '*[^0-9.-]*' OR value GLOB '*.*.*' "
    "OR value GLOB '?*-*' OR ltrim(value, '-') GLOB '0[0-9]*') "
    "THEN rtrim(rtrim(value, '0'), '.') ELSE value END"
)


def points_sql(points: PointsTable, schema: Schema, table: str) -> str:
    """Selects each row of `table` with its `score`, which is NULL if a value cannot be read."""
    terms = [_term(scored, schema.by_name[scored.column]) for scored in points.characteristics]
    total = "\n  + ".join([repr(points.base_points), *terms])
    return f"SELECT record.*,\n  {total}\n  AS score\nFROM {_name(table)} AS record;\n"


def _term(scored: ColumnPoints, column: Column) -> str:
    # Unqualified, a column that the table lacks would be taken for a string.
    cell = f"record.{_name(scored.column)}"
    if isinstance(column, LabelColumn):
        source = f"SELECT {_FOLDED.format(cell)} AS value"
        if any(re.fullmatch(r"-?[\d.]+", key) for key in column.codes):
            source = f"SELECT {_WITHOUT_LAST_ZEROS} AS value FROM ({source})"
        cases = list(_label_cases(scored.bins, column))
    elif isinstance(column, NumberColumn):
        source = f"SELECT {cell} AS value"
        cases = list(_number_cases(scored.bins, column))
    else:
        until = f"record.{_name(scored.until or scored.column)}"
        source = f"SELECT {_ISO_DATE.format(cell)} AS value, {_ISO_DATE.format(until)} AS until"
        cases = list(_date_cases(scored, column))
    whens = [f"\n      WHEN {when} THEN {'NULL' if then is None else then}" for when, then in cases]
    return f"(SELECT CASE{''.join(whens)}\n    END FROM ({source}))"


def _number_cases(bins: list[Bin], column: NumberColumn) -> Iterator[Case]:
    yield _is_blank("value", column), bins[-1].points
    # A comparison converts only text that is wholly a number; the cast would make 0 of the rest.
    yield "CAST(value AS REAL) <> value", None
    if column.decimal_mark == ",":
        yield "typeof(value) = 'text' AND value GLOB '*.[0-9][0-9][0-9]'", None
    yield from _range_cases(bins, "CAST(value AS REAL)")


def _range_cases(bins: list[Bin], number: str) -> Iterator[Case]:
    yield from ((f"{number} = {b.code}", b.points) for b in bins if b.kind == "special")
    for band in (b for b in bins if b.kind == "range"):
        yield "TRUE" if band.high is None else f"{number} < {band.high}", band.points


def _label_cases(bins: list[Bin], column: LabelColumn) -> Iterator[Case]:
    *groups, unseen, missing = bins
    for group in groups:
        labels = group.labels or []
        codes = {column.parse(label) for label in labels}
        keys = {key for key, code in column.codes.items() if code in codes}
        keys |= {" ".join(label.lower().split()) for label in labels}
        keys |= {unicodedata.normalize("NFD", key) for key in keys}
        if plain := [key for key in keys if key.isascii()]:
            yield f"value IN {_texts(plain)}", group.points
        for key in sorted(keys.difference(plain)):
            yield f"value GLOB {_text(_in_any_case(key))}", group.points
    marks = [m for m in spelling.MISSING.union(column.marks) if _is_missing(column, m)]
    yield f"value IS NULL OR value IN {_texts(marks)}", missing.points
    yield "TRUE", unseen.points


def _date_cases(scored: ColumnPoints, column: Column) -> Iterator[Case]:
    yield f"{_is_blank('value', column)} OR {_is_blank('until', column)}", scored.bins[-1].points
    for date in ("value", "until"):
        yield f"{date} NOT GLOB '[0-9][0-9][0-9][0-9]-*' OR julianday({date}) IS NULL", None
    if scored.until:
        days = "(strftime('%s', until) - strftime('%s', value)) / 86400.0"
        yield from _range_cases(scored.bins, days)
        return
    names = DATE_LABELS[str(scored.part)]
    for group in scored.bins[:-2]:
        codes = ", ".join(str(names.index(label)) for label in group.labels or [])
        yield f"{_DATE_PARTS[str(scored.part)]} IN ({codes})", group.points
    yield "TRUE", scored.bins[-2].points


def _is_missing(column: Column, mark: str) -> bool:
    return math.isnan(column.parse(mark))


def _is_blank(value: str, column: Column) -> str:
    marks = spelling.MISSING.union(spelling.NO_MEASUREMENT, column.marks)
    return f"{value} IS NULL OR lower(trim({value})) IN {_texts(marks)}"


def _in_any_case(key: str) -> str:
    """A GLOB pattern, since SQLite's `lower` knows only ASCII."""

    def either(letter: str) -> str:
        if letter.isascii():
            return f"[{letter}]" if letter in "*?[" else letter
        forms = {letter, letter.upper(), letter.title(), letter.upper().lower()}
        return f"[{''.join(sorted(form for form in forms if len(form) == 1))}]"

    return "".join(map(either, key))


def _name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _text(text: str) -> str:
    return "'" + text.replace("'", "''").replace("\0", "' || char(0) || '") + "'"


def _texts(texts: Iterable[str]) -> str:
    return f"({', '.join(map(_text, sorted(texts)))})"
