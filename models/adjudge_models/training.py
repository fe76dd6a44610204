"""A table and a recipe in; a pipeline and its report out."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from adjudge_models.columns.cells import Sheet
from adjudge_models.columns.reader import Reader
from adjudge_models.numerics.run import Run
from adjudge_models.pipeline import Pipeline
from adjudge_models.tasks.base import Recipe

_ROWS_FOR_EXAMPLE = 1_000


@dataclass(frozen=True)
class Trained:
    pipeline: Pipeline
    report: dict[str, Any]
    """An evaluation on rows that the model did not see, with how it was trained."""


def train(sheet: Sheet, recipe: Recipe, run: Run | None = None) -> Trained:
    outcome = recipe.fit(sheet, replace(run or Run(), seed=recipe.seed))
    example = _typical_record(outcome.schema.reader(outcome.judge.also_reads), sheet)
    pipeline = Pipeline(recipe.task, outcome.schema, outcome.judge, example, outcome.seen)
    return Trained(pipeline, outcome.report)


def _typical_record(reader: Reader, sheet: Sheet) -> dict[str, Any]:
    """Each column's median or commonest value."""
    sample = sheet.take(slice(None, None, max(1, sheet.rows // _ROWS_FOR_EXAMPLE)))
    table, record = reader.read_sheet(sample, reader.conventions_of(sheet)).table, {}
    for column, values in zip(table.columns, table.values.T, strict=True):
        known = np.sort(values[values >= 0 if column.type == "label" else ~np.isnan(values)])
        value: Any = None
        if len(known) and column.type == "label":
            value = column.write(np.bincount(known.astype(np.int64)).argmax().item())
        elif len(known):
            middle = float(known[len(known) // 2])
            value = column.write(middle) if column.type == "date" else middle
        record[column.name] = (
            int(value) if isinstance(value, float) and value.is_integer() else value
        )
    return record
