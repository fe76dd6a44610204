"""Regression: a number for each record."""

from typing import Any, ClassVar, Literal

import numpy as np

from adjudge_models.arrays import Floats
from adjudge_models.columns.cells import Sheet
from adjudge_models.columns.column import Column
from adjudge_models.columns.profile import ColumnProfile
from adjudge_models.columns.reading import Reading
from adjudge_models.columns.schema import Schema
from adjudge_models.columns.settings import ColumnSettings, ColumnType
from adjudge_models.columns.table import Table
from adjudge_models.errors import InputError
from adjudge_models.evaluation.regression import evaluate_values
from adjudge_models.evaluation.splits import Judging
from adjudge_models.fitting.fit import Fitted
from adjudge_models.fitting.predictor import Predictor
from adjudge_models.learners.base import Goal
from adjudge_models.plain import stored
from adjudge_models.tasks.base import Answer, Explain, Judge
from adjudge_models.tasks.explaining import add_contributions
from adjudge_models.tasks.roles import TrainingTable
from adjudge_models.tasks.supervised import Prepared, Supervised, no_target_notice, weights_of
from adjudge_models.tasks.targets import read_column_of
from adjudge_models.tasks.tracking import ValueTracker


@stored("regression")
class RegressionJudge(Judge):
    predictor: Predictor
    target: str
    weight: str | None
    level: float

    @property
    def tracker(self) -> ValueTracker:
        return ValueTracker(self.level)

    def answer(self, reading: Reading, explain: Explain) -> list[Answer]:
        table = reading.table
        answers = [{"value": value} for value in self.predictor.margins(table)[:, 0].tolist()]
        if explain == "all":
            found = self.predictor.contributions(table, np.zeros(len(table), np.int64))
            add_contributions(answers, self.predictor, table, len(table.columns), *found)
        return answers

    def evaluate(
        self, table: Table, sheet: Sheet, schema: Schema, judging: Judging
    ) -> dict[str, Any]:
        truth = read_column_of(sheet, schema.by_name[self.target], "target").values[:, 0]
        if not (rows := np.flatnonzero(~np.isnan(truth))).size:
            raise InputError.at(self.target, "No row has a value here, so none can be judged.")
        weights = weights_of(sheet, rows, schema, self.weight)
        predicted = self.predictor.margins(table.take(rows))[:, 0]
        level = judging.level if "level" in judging.model_fields_set else self.level
        evaluation = evaluate_values(truth[rows], predicted, weights=weights, level=level)
        evaluation["warnings"] += no_target_notice(len(truth) - len(rows), self.target)
        return dict(evaluation)

    @property
    def loss_name(self) -> str:
        return "squared_error"

    def losses(self, table: Table, sheet: Sheet, schema: Schema) -> Floats:
        truth = read_column_of(sheet, schema.by_name[self.target], "target").values[:, 0]
        errors: Floats = self.predictor.margins(table)[:, 0] - truth
        return errors * errors

    def outcome_column(self, schema: Schema) -> Column:
        return schema.by_name[self.target]

    def summary(self) -> dict[str, Any]:
        return {"target": self.target, "models": self.predictor.summary()}


class Regression(Supervised, frozen=True):
    """Predict a number."""

    target_type: ClassVar[ColumnType] = "number"
    measures: ClassVar[tuple[str, ...]] = ("r2", "correlation", "mae", "rmse", "max_error")
    task: Literal["regression"] = "regression"

    def _check_target(self, target: ColumnProfile) -> Goal:
        if (self.columns.get(self.target, ColumnSettings()).type or target.type) != "number":
            remedy = target.ambiguity or "For labels, use task 'classification'."
            raise InputError.at("target", f"'{target.name}' does not hold numbers. {remedy}")
        return "regression"

    def _fitted_of(self, judge: Judge) -> Fitted:
        raise InputError.at("policy", "The task 'regression' has no policy.")

    def _answers(self, source: TrainingTable, name: str) -> tuple[Floats, list[str]]:
        return source.typed[name].values, []

    def _conclude(self, prepared: Prepared, fitted: Fitted) -> tuple[Judge, dict[str, Any]]:
        lesson, named, held = prepared.lesson, prepared.roles.named, fitted.reported
        weights = lesson.weights[held.rows] if self.weight else None
        level = self.validation.level
        report = evaluate_values(
            lesson.target[held.rows], held.margins[:, 0], weights=weights, level=level
        )
        judge = RegressionJudge(fitted.predictor, named["target"], named.get("weight"), level)
        return judge, dict(report)
