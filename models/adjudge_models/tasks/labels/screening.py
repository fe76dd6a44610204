"""What credit and fraud share: approve, review or refuse, with rules and reasons."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from adjudge_models.arrays import Floats, Ints
from adjudge_models.columns.cells import find_column
from adjudge_models.columns.column import LabelColumn
from adjudge_models.columns.profile import ColumnProfile
from adjudge_models.columns.reading import Reading
from adjudge_models.errors import InputError
from adjudge_models.policies.actions import APPROVE, REVIEW
from adjudge_models.policies.reasons import MOST_REASONS, Reasoner
from adjudge_models.policies.rules import NO_CAUSE, Cause, Forcing, Rule
from adjudge_models.tasks.base import Answer, Explain
from adjudge_models.tasks.labels.judge import ClassJudge, cite
from adjudge_models.tasks.labels.tracking import ScreeningTracker
from adjudge_models.tasks.roles import Roles

_NOTHING_STANDS_OUT = "The risk is too high overall, though no one detail stands out"


@dataclass(frozen=True, eq=False)
class ScreeningJudge(ClassJudge):
    decisions: ClassVar[tuple[str, str, str]]
    tracked_by = ScreeningTracker
    forcing: Forcing
    reasoner: Reasoner

    @property
    def also_reads(self) -> list[str]:
        return self.forcing.columns

    @property
    def causes(self) -> list[Cause]:
        return self.forcing.causes

    def _answers(self, reading: Reading, risks: Floats, actions: Ints) -> list[Answer]:
        """Changes `actions` in place: no evidence, no approval."""
        for row in reading.doubts:
            actions[row] = min(actions[row], REVIEW)
        return [
            {"decision": self.decisions[action], "probability": risk, "reasons": []}
            for action, risk in zip(actions.tolist(), risks.tolist(), strict=True)
        ]

    def _explain(
        self,
        answers: list[Answer],
        reading: Reading,
        explain: Explain,
        actions: Ints,
        causes: Ints,
        unit: float = 1.0,
    ) -> None:
        rows = np.arange(len(actions)) if explain == "all" else (actions != APPROVE).nonzero()[0]
        if explain == "none" or not len(rows):
            return
        table = reading.table.take(rows)
        baselines, parts = self.classifier.predictor.contributions(table, np.zeros_like(rows))
        found = self.reasoner.reasons(table, parts, unit)
        self.reasoner.name_words(table, found, self._words_for(table, np.ones_like(rows)))
        for row, cause, reasons in zip(rows.tolist(), causes[rows].tolist(), found, strict=True):
            if cause != NO_CAUSE:
                # The rule made the decision, so the model's reasons are not why.
                reasons = [cite(self.causes[cause].column, self.causes[cause].text)]
            if row in reading.doubts and actions[row] == REVIEW:
                doubt = reading.doubts[row][0]
                others = [reason for reason in reasons if reason["column"] != doubt["field"]]
                reasons = [cite(doubt["field"], doubt["message"]), *others][:MOST_REASONS]
            if not reasons and actions[row] != APPROVE:
                reasons = [cite(None, _NOTHING_STANDS_OUT)]
            answers[row]["reasons"] = reasons
        if explain == "all":
            self._add_contributions(answers, table, baselines, parts)


def check_rules(rules: list[Rule], columns: list[ColumnProfile], roles: Roles) -> None:
    by_name = {column.name: column for column in columns}
    for index, rule in enumerate(rules):
        setting = f"policy.rules.{index}.column"
        for condition in (rule, *rule.also):
            column = by_name[find_column(condition.column, by_name, setting)]
            if column.name == roles.named["target"]:
                raise InputError.at(setting, "A record does not hold the target. Test another.")
            # Where the profile shows a closed set of labels, a misspelt one is caught at once.
            counts = column.labels or {}
            is_closed = column.type == "label" and column.distinct == len(counts)
            if (
                is_closed
                and min(counts.values(), default=0) > 1
                and column.name not in roles.settings
            ):
                known = LabelColumn(column.name, False, [], list(counts), is_closed=True)
                condition.on({column.name: known}, f"policy.rules.{index}")
