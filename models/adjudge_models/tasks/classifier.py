"""What the tasks that predict a label share: probabilities, and how they are judged."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from adjudge_models.arrays import Floats
from adjudge_models.columns.cells import Sheet
from adjudge_models.columns.column import LabelColumn
from adjudge_models.columns.profile import ColumnProfile
from adjudge_models.columns.schema import Schema
from adjudge_models.columns.settings import ColumnType, Label
from adjudge_models.columns.table import Table
from adjudge_models.errors import InputError, notice
from adjudge_models.evaluation.classification import evaluate_classes
from adjudge_models.evaluation.report import Evaluation
from adjudge_models.evaluation.splits import Judging
from adjudge_models.fitting.fit import Fitted
from adjudge_models.fitting.predictor import Predictor
from adjudge_models.learners.base import Goal
from adjudge_models.numerics.losses import probabilities
from adjudge_models.plain import stored
from adjudge_models.tasks.base import Judge
from adjudge_models.tasks.roles import TrainingTable
from adjudge_models.tasks.supervised import Prepared, Supervised, no_target_notice, weights_of
from adjudge_models.tasks.targets import Classes, check_classes, listing


@stored("classifier")
class Classifier:
    predictor: Predictor
    classes: Classes
    weight: str | None
    level: float
    losses: Floats | None

    def probabilities(self, table: Table) -> Floats:
        return probabilities(self.predictor.margins(table))

    def measure(
        self, truth: Floats, shares: Floats, weights: Floats | None, new_labels: list[str]
    ) -> Evaluation:
        extra = (0, len(new_labels))
        evaluation = evaluate_classes(
            truth.astype(np.int64),
            np.pad(shares, ((0, 0), extra)),
            self.classes.labels + new_labels,
            event=self.classes.event,
            weights=weights,
            level=self.level,
            losses=None if self.losses is None else np.pad(self.losses, extra, constant_values=1),
        )
        for label in new_labels[:20]:
            message = f"Training never had the label '{label}', so its rows all count as errors."
            evaluation["warnings"].append(notice("unseen_label", message, self.classes.column.name))
        return evaluation


@dataclass(frozen=True, eq=False)
class ClassJudge(Judge):
    classifier: Classifier

    def evaluate(self, table: Table, sheet: Sheet, schema: Schema, judging: Judging) -> Evaluation:
        classifier, name = self.classifier, self.classifier.classes.column.name
        if "level" in judging.model_fields_set:
            classifier = replace(classifier, level=judging.level)
        if judging.losses is not None:
            classifier = replace(
                classifier, losses=classifier.classes.matrix(judging.losses, "losses")
            )
        truth, new_labels = classifier.classes.read(sheet)
        if not (rows := np.flatnonzero(~np.isnan(truth))).size:
            raise InputError.at(name, "No row has a value in this column, so none can be judged.")
        weights = weights_of(sheet.take(rows), schema, classifier.weight)
        shares = classifier.probabilities(table.take(rows))
        evaluation = classifier.measure(truth[rows], shares, weights, new_labels)
        evaluation["warnings"] += no_target_notice(len(truth) - len(rows), name)
        return evaluation

    def summary(self) -> dict[str, Any]:
        classes = self.classifier.classes
        return {
            "target": classes.column.name,
            "labels": classes.labels,
            "event": None if classes.event is None else classes.labels[classes.event],
            "models": self.classifier.predictor.summary(),
        }


class Classifying(Supervised, frozen=True):
    target_type: ClassVar[ColumnType] = "label"
    measures: ClassVar[tuple[str, ...]] = (
        *("accuracy", "error", "balanced_accuracy", "kappa", "macro_f1", "log_loss", "brier"),
        *("roc_auc", "average_precision", "gini", "ks", "expected_loss"),
    )
    needs_event: ClassVar[bool] = False
    """Whether the task asks only how likely one label is."""

    event: Label | None = Field(default=None, description="The bad, fraudulent or faulty label.")

    @abstractmethod
    def _judge(self, classifier: Classifier, prepared: Prepared, fitted: Fitted) -> ClassJudge: ...

    def _check_target(self, target: ColumnProfile) -> Goal:
        counts = target.labels or {}
        if self.needs_event and self.event is None:
            message = (
                f"Say which label of '{target.name}' is the bad one. It has {listing(counts)}."
            )
            raise InputError.at("event", message)
        if target.distinct == len(counts):
            # The profile lists `60 months` as 60, so there only the fit can check the event.
            respelled = target.unit or target.format == "decimal_comma"
            check_classes(target.name, counts, None if respelled else self.event)
        return "two_classes" if self.needs_event or target.distinct == 2 else "many_classes"

    def _answers(self, source: TrainingTable, name: str) -> tuple[Floats, int]:
        classes, codes = self._classes(source, name), source.typed[name].values
        self._losses(classes)
        return classes.class_of_code[codes.astype(np.int64)].astype(np.float64), len(classes.labels)

    def _conclude(self, prepared: Prepared, fitted: Fitted) -> tuple[Judge, dict[str, Any]]:
        lesson, named, held = prepared.lesson, prepared.roles.named, fitted.reported
        classes = self._classes(prepared.source, named["target"])
        losses = self._losses(classes)
        classifier = Classifier(
            fitted.predictor, classes, named.get("weight"), self.validation.level, losses
        )
        weights = lesson.weights[held.rows] if self.weight else None
        report = classifier.measure(
            lesson.target[held.rows], probabilities(held.margins), weights, []
        )
        if len(classes.labels) < len(classes.column.labels):
            message = f"Every label but '{classes.labels[1]}' counts as '{classes.labels[0]}'."
            report["warnings"].append(notice("labels_merged", message, named["target"]))
        return self._judge(classifier, prepared, fitted), dict(report)

    def _losses(self, classes: Classes) -> Floats | None:
        given = self.validation.losses
        return None if given is None else classes.matrix(given, "validation.losses")

    def _classes(self, source: TrainingTable, name: str) -> Classes:
        typed = source.typed[name]
        assert isinstance(typed.column, LabelColumn)
        if not self.needs_event and len(typed.column.labels) > max(20, len(typed.values) / 2):
            message = (
                f"Most rows have a '{name}' of their own. For a number, use task 'regression'."
            )
            raise InputError.at("target", message)
        return Classes.of(typed.column, typed.values, self.event, self.needs_event)
