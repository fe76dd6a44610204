"""What the recipes that predict a label share."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from adjudge_models.arrays import Floats
from adjudge_models.columns.column import LabelColumn
from adjudge_models.columns.profile import ColumnProfile
from adjudge_models.columns.settings import ColumnType, Label
from adjudge_models.encoders.lesson import Lesson
from adjudge_models.errors import InputError, notice
from adjudge_models.evaluation.splits import Judging
from adjudge_models.fitting.fit import Fitted, HeldOut
from adjudge_models.learners.base import Goal
from adjudge_models.numerics.losses import logit
from adjudge_models.tasks.base import Judge
from adjudge_models.tasks.labels.judge import Cases, Classifier, ClassJudge
from adjudge_models.tasks.prepared import Prepared
from adjudge_models.tasks.supervised import Supervised
from adjudge_models.tasks.targets import Classes, check_classes, listing
from adjudge_models.tasks.training_table import TrainingTable


class Classifying(Supervised, frozen=True):
    target_type: ClassVar[ColumnType] = "label"
    goals: ClassVar[frozenset[Goal]] = frozenset({"two_classes", "many_classes"})
    measures: ClassVar[tuple[str, ...]] = (
        *("accuracy", "error", "balanced_accuracy", "kappa", "macro_f1", "log_loss", "brier"),
        *("roc_auc", "average_precision", "gini", "ks", "expected_loss"),
    )
    needs_event: ClassVar[bool] = False
    """Whether the task asks only how likely one label is."""

    event: Label | None = Field(default=None, description="The bad, fraudulent or faulty label.")

    @abstractmethod
    def _judge(self, classifier: Classifier, prepared: Prepared, tuning: Cases) -> ClassJudge: ...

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
            if not respelled:
                column = LabelColumn(target.name, False, [], list(counts), True)
                codes = np.arange(len(counts), dtype=np.float64)
                self._check_labels(Classes.of(column, codes, self.event, self.needs_event))
        return "two_classes" if self.needs_event or target.distinct == 2 else "many_classes"

    def _answers(self, source: TrainingTable, name: str) -> tuple[Floats, list[str]]:
        classes = self._classes(source, name)
        codes = source.typed[name].values
        self._check_labels(classes)
        return classes.class_of_code[codes.astype(np.int64)].astype(np.float64), classes.labels

    def _conclude(self, prepared: Prepared, fitted: Fitted) -> tuple[Judge, dict[str, Any]]:
        lesson, named = prepared.lesson, prepared.roles.named
        classes = self._classes(prepared.source, named["target"])
        shift, weights = _correct_for_sampling(lesson, self._base_rate)
        classifier = Classifier(
            fitted=fitted,
            base_rate_shift=shift,
            scored=len(lesson.table.columns),
            classes=classes,
            weight=named.get("weight"),
            level=self.validation.level,
            losses=self._losses(classes),
        )

        def cases(held: HeldOut, also: list[str]) -> Cases:
            rows, margins = held.rows, held.margins + shift
            table = prepared.as_served(rows, also)
            return Cases(
                prepared.source.sheet, rows, table, margins, lesson.target[rows], weights[rows]
            )

        judge = self._judge(classifier, prepared, cases(fitted.tuning, []))
        report = judge.report(cases(fitted.reported, judge.also_reads), Judging(), [])
        report["policy"] = judge.policy_summary()
        if len(classes.labels) < len(classes.column.labels):
            message = f"Every label but '{classes.labels[1]}' counts as '{classes.labels[0]}'."
            report["warnings"].append(notice("labels_merged", message, named["target"]))
        return judge, report

    def _traffic_weights(self, lesson: Lesson) -> Floats:
        return _correct_for_sampling(lesson, self._base_rate)[1]

    def _fitted_of(self, judge: Judge) -> Fitted:
        assert isinstance(judge, ClassJudge)
        return judge.classifier.fitted

    @property
    def _base_rate(self) -> float | None:
        return None

    def _check_labels(self, classes: Classes) -> None:
        """Raises if a setting names a label that the target does not have."""
        self._losses(classes)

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


def _correct_for_sampling(lesson: Lesson, base_rate: float | None) -> tuple[float, Floats]:
    """The shift in log-odds, and the weights, that give the table the true share of events."""
    if base_rate is None:
        return 0.0, lesson.weights
    sampled = float(np.average(lesson.target, weights=lesson.weights))
    if not 0 < sampled < 1:
        raise InputError.at("weight", "Every row of one label has a weight of 0.")
    factors = np.where(lesson.target == 1, base_rate / sampled, (1 - base_rate) / (1 - sampled))
    return float(logit(base_rate) - logit(sampled)), lesson.weights * factors
