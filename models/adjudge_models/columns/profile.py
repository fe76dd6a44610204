"""How each column of a table was read, for the person who uploaded it."""

from typing import Literal

import numpy as np
from pydantic import BaseModel, Field

from adjudge_models.arrays import Floats
from adjudge_models.columns.cells import Cells, Sheet
from adjudge_models.columns.column import DateColumn, LabelColumn, NumberColumn
from adjudge_models.columns.inference import Typed, read_column
from adjudge_models.columns.settings import ColumnType
from adjudge_models.columns.spelling import quoted, words_of
from adjudge_models.errors import Notice, notice

Unfit = Literal["empty", "constant", "identifier"]
_ID_WORDS = frozenset({"id", "uid", "uuid", "guid", "key", "identifier"})
_ID_ENDINGS = frozenset({"no", "nr", "num", "number", "ref", "reference", "index", "account"})
_LISTED_LABELS = 50


class ColumnProfile(BaseModel):
    name: str
    type: ColumnType
    missing: int
    distinct: int | None = Field(default=None, description="Null for a number with over 50 values.")
    left_out: Unfit | None = Field(default=None, description="Why it is not scored unless listed.")
    ambiguity: str | None = Field(
        default=None, description="What must be settled before training on it."
    )
    settled_by: Literal["type", "format"] | None = Field(
        default=None, description="The column setting that settles the ambiguity."
    )
    format: str | None = None
    unit: str | None = None
    min: float | str | None = None
    max: float | str | None = None
    mean: float | None = None
    labels: dict[str, int] | None = Field(
        default=None, description="The commonest values, with counts."
    )


class Profile(BaseModel):
    rows: int
    columns: list[ColumnProfile]
    warnings: list[Notice]


def profile(sheet: Sheet) -> Profile:
    columns, warnings = [], []
    for name, cells in sheet.columns.items():
        typed = read_column(name, cells)
        columns.append(profile_column(typed))
        warnings += reading_notices(typed, cells)
    return Profile(rows=sheet.rows, columns=columns, warnings=warnings)


def profile_column(typed: Typed) -> ColumnProfile:
    column, empty = typed.column, np.isnan(typed.values)
    values = typed.values[~empty] if column.has_missing else typed.values
    result = ColumnProfile(
        name=column.name, type=typed.type, missing=int(empty.sum()), ambiguity=typed.ambiguity
    )
    if typed.ambiguity:
        result.settled_by = "format" if typed.needs_format else "type"
    if not len(values):
        result.distinct, result.left_out = 0, "empty"
        return result
    if isinstance(column, LabelColumn):
        counts = np.bincount(values.astype(np.int64), minlength=len(column.labels))
        commonest = np.argsort(-counts, kind="stable")[:_LISTED_LABELS].tolist()
        result.distinct = len(column.labels)
        result.labels = {column.labels[code][:200]: int(counts[code]) for code in commonest}
    elif isinstance(column, NumberColumn):
        result.format = "decimal_comma" if column.decimal_mark == "," else "decimal_point"
        result.unit, result.min, result.max = column.unit or None, column.low, column.high
        result.mean = float((values / len(values)).sum())
        result.labels = _few_values(values)
        result.distinct = len(result.labels) if result.labels else None
    elif isinstance(column, DateColumn):
        result.format = column.order
        result.min, result.max = column.write(values.min()), column.write(values.max())
    if values.min() == values.max() and not column.has_missing:
        result.left_out = "constant"
    elif _is_identifier(typed, values):
        result.left_out = "identifier"
    return result


def reading_notices(typed: Typed, cells: Cells) -> list[Notice]:
    name = typed.column.name
    notices = [notice("ambiguous_column", typed.ambiguity, name)] if typed.ambiguity else []
    if typed.strays:
        rows = np.flatnonzero(np.isin(cells.spelling_codes, typed.strays)).tolist()
        named = ", ".join(f"{quoted(str(cells.cell(r)))} in data row {r + 1}" for r in rows[:5])
        message = f"{len(rows)} of its cells could not be read and count as missing: {named}."
        notices.append(notice("unreadable_cells", message, name))
    return notices


def _few_values(values: Floats) -> dict[str, int] | None:
    if len(np.unique(values[:2_000])) > _LISTED_LABELS:
        return None
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) > _LISTED_LABELS:
        return None
    return {f"{value:.15g}": int(count) for value, count in zip(distinct, counts, strict=True)}


def is_named_like_an_id(name: str) -> bool:
    words = words_of(name)
    return bool(_ID_WORDS & set(words)) or (bool(words) and words[-1] in _ID_ENDINGS)


def _is_identifier(typed: Typed, values: Floats) -> bool:
    column, named = typed.column, is_named_like_an_id(typed.column.name)
    if len(values) < 5 or typed.type not in ("label", "number"):
        return False
    if isinstance(column, LabelColumn):
        unspaced = not any(" " in label for label in column.labels[:1_000])
        distinct = len(column.labels) >= 0.99 * len(values)
        return distinct and unspaced and (named or not typed.ambiguity)
    span = values.max() - values.min() + 1
    consecutive = 0.99 * len(values) <= span <= 1.01 * len(values)
    if not (named or consecutive) or (values % 1).any():
        return False
    return len(np.unique(values)) >= 0.99 * len(values)
