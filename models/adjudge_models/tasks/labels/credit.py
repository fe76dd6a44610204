"""Credit: a score, a decision, its reasons and the largest amount, for each applicant."""

from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np

from adjudge_models.arrays import Flags, Floats, Ints
from adjudge_models.columns.cells import find_column
from adjudge_models.columns.inference import read_column
from adjudge_models.columns.profile import ColumnProfile, profile_column
from adjudge_models.columns.reading import Reading
from adjudge_models.columns.settings import ColumnSettings
from adjudge_models.columns.spelling import fold
from adjudge_models.columns.table import Table
from adjudge_models.errors import InputError, Notice, notice
from adjudge_models.evaluation.fairness import fairness
from adjudge_models.learners.base import Goal
from adjudge_models.numerics.losses import sigmoid
from adjudge_models.plain import stored
from adjudge_models.policies.actions import APPROVE, REVIEW, rate
from adjudge_models.policies.credit import CreditPolicy, Line, band_of
from adjudge_models.policies.limits import Limits
from adjudge_models.policies.protected import is_age, protected_attribute
from adjudge_models.policies.reasons import Reasoner
from adjudge_models.policies.rules import Cause, Forcing
from adjudge_models.policies.scale import Scale
from adjudge_models.tasks.base import Answer, Explain
from adjudge_models.tasks.labels.judge import Cases, Classifier, ClassJudge
from adjudge_models.tasks.labels.recipe import Classifying
from adjudge_models.tasks.labels.screening import ScreeningJudge, check_rules
from adjudge_models.tasks.prepared import Prepared
from adjudge_models.tasks.roles import Roles

_USUAL_APPROVAL_RATE = 0.7
_NEAR_CUTOFF = 0.1  # of the rows


@stored("credit")
class CreditJudge(ScreeningJudge):
    decisions: ClassVar[tuple[str, str, str]] = ("decline", "review", "approve")
    settings: dict[str, Any]
    """The policy's scale and costs."""
    cutoff: Line
    review: Line
    limits: Limits | None
    audit: list[str]

    @cached_property
    def policy(self) -> CreditPolicy:
        return CreditPolicy(**self.settings)

    @property
    def scale(self) -> Scale:
        return self.policy.scale

    @property
    def also_reads(self) -> list[str]:
        income = self.limits and self.limits.income
        return self.forcing.columns + ([income] if income else [])

    @cached_property
    def causes(self) -> list[Cause]:
        return self.forcing.causes + (self.limits.causes if self.limits else [])

    def decide(self, table: Table, margins: Floats) -> tuple[Ints, Ints]:
        """Each row's action, and its cause if that is a rule or a limit."""
        risks = sigmoid(margins)
        actions = band_of(risks, self.scale.scores(margins), self.cutoff, self.review)
        causes = self.forcing.apply(table, actions)
        for index, broken in enumerate(self.limits.broken(table, risks) if self.limits else ()):
            held = broken & (actions == APPROVE)
            actions[held], causes[held] = REVIEW, len(self.forcing.causes) + index
        return actions, causes

    def answer(self, reading: Reading, explain: Explain) -> list[Answer]:
        margins = self.classifier.predictor.margins(reading.table)[:, 0]
        actions, causes = self.decide(reading.table, margins)
        answers = self._answers(reading, sigmoid(margins), actions)
        amounts = self._max_amounts(reading, actions)
        scores = self.scale.scores(margins).tolist()
        for answer, score, most in zip(answers, scores, amounts, strict=True):
            answer["score"], answer["max_amount"] = score, most
        self._explain(answers, reading, explain, actions, causes, self.scale.factor)
        return answers

    def policy_summary(self) -> dict[str, Any]:
        limits = self.limits
        return {
            "scale": self.scale.model_dump()
            | {"factor": self.scale.factor, "offset": self.scale.offset},
            "costs": self.policy.costs.model_dump(),
            "cutoff": self.cutoff.describe(),
            "review": self.review.describe() if self.review.score > self.cutoff.score else None,
            "max_amount": limits and dict(vars(limits)),
            "rules": [cause.text for cause in self.forcing.causes],
        }

    def assess(self, cases: Cases, report: dict[str, Any]) -> None:
        margins, is_bad, weights = cases.margins[:, 0], cases.truth, cases.weights
        actions = self.decide(cases.table, margins)[0]
        approved = weights * (actions == APPROVE)
        report["metrics"] |= {
            "approval_rate": rate(approved, weights),
            "review_rate": rate(weights * (actions == REVIEW), weights),
            "bad_rate": rate(approved * is_bad, approved),
            "profit": rate(approved * self.policy.profit(is_bad), weights),
        }
        if not approved.any():
            report["warnings"].append(notice("measure_undefined", "No bad_rate: none is approved."))
        report["cutoffs"] = self.policy.cutoff_table(sigmoid(margins), is_bad, weights)
        report["fairness"] = {}
        for name, cells in cases.sheet.columns.items():
            if fold(name) in map(fold, self.audit):
                typed = read_column(name, cells.take(cases.rows))
                outcomes = actions == APPROVE, is_bad == 1, weights, self.classifier.level
                report["fairness"][name] = fairness(typed, *outcomes, is_age(profile_column(typed)))

    def _approves(self, table: Table) -> Flags:
        margins = self.classifier.predictor.margins(table)[:, 0]
        return np.asarray(self.decide(table, margins)[0] == APPROVE)

    def _max_amounts(self, reading: Reading, actions: Ints) -> list[float] | list[None]:
        if not (self.limits and self.limits.risk_rises):
            return [None] * len(actions)
        table, name = reading.table, self.limits.amount
        asked = np.where(actions == APPROVE, table.values[:, table.position(name)], 0)
        largest = np.fmax(self.limits.largest(table, self._approves), asked)
        for row, doubts in reading.doubts.items():
            # A doubt about the amount alone goes away with a smaller amount.
            if any(doubt["field"] != name for doubt in doubts):
                largest[row] = 0
        return list(largest.tolist())


class Credit(Classifying, frozen=True):
    """Approve, review or decline an applicant, with a score, reasons and the largest amount."""

    needs_event: ClassVar[bool] = True
    scores_text: ClassVar[bool] = False
    goals: ClassVar[frozenset[Goal]] = frozenset({"two_classes"})
    measures: ClassVar[tuple[str, ...]] = (
        *Classifying.measures,
        *("approval_rate", "review_rate", "bad_rate", "profit"),
    )
    task: Literal["credit"] = "credit"
    policy: CreditPolicy = CreditPolicy()

    @property
    def _base_rate(self) -> float | None:
        return self.policy.base_rate

    def _protected(self, column: ColumnProfile) -> str | None:
        """An age can be scored only by a model that never marks the older down."""
        can_keep_direction = column.type == "number" and self.algorithm.capabilities.monotone
        if is_age(column) and not can_keep_direction:
            return "age"
        return protected_attribute(column)

    def _audited(self, columns: list[ColumnProfile]) -> list[str]:
        roles = {fold(name) for name in (self.target, self.amount or "", *self.ignore)}
        evident = [c.name for c in columns if self._protected(c) and fold(c.name) not in roles]
        return self.audit + evident

    def _roles(self, columns: list[ColumnProfile], rows: int) -> Roles:
        roles = super()._roles(columns, rows)
        names = [column.name for column in columns]
        check_rules(self.policy.rules, columns, roles)
        self._check_policy(names)
        if not self.algorithm.capabilities.monotone:
            return roles
        directions = {c.name: -1 for c in columns if is_age(c) and c.type == "number"}
        directions |= {roles.named["amount"]: 1} if self.amount else {}
        settings = dict(roles.settings)
        for name, direction in directions.items():
            given = settings.get(name, ColumnSettings())
            if given.monotone is None and given.type in (None, "number"):
                settings[name] = given.model_copy(update={"monotone": direction})
        return replace(roles, settings=settings)

    def _check_policy(self, names: list[str]) -> None:
        policy = self.policy
        if policy.max_amount.model_fields_set and not self.amount:
            raise InputError.at("policy.max_amount", "Name the recipe's `amount` column too.")
        if income := policy.max_amount.income:
            find_column(income.column, names, "policy.max_amount.income.column")
        by_rate = [bool(line and line.approval_rate) for line in (policy.cutoff, policy.review)]
        if all(by_rate) or not any(by_rate):  # then their order does not depend on the model
            policy.lines(np.linspace(0.001, 0.999, 999), np.ones(999))

    def _judge(self, classifier: Classifier, prepared: Prepared, tuning: Cases) -> ClassJudge:
        risks = sigmoid(tuning.margins[:, 0])
        cutoff, review = self.policy.lines(risks, tuning.weights)
        scores = self.policy.scale.scores(tuning.margins[:, 0])
        bands = band_of(risks, scores, cutoff, review)
        return CreditJudge(
            classifier=classifier,
            forcing=Forcing.of(self.policy.rules, prepared.schema.by_name),
            reasoner=_reasoner(classifier, prepared, tuning, bands),
            settings=self.policy.model_dump(include={"scale", "costs"}),
            cutoff=cutoff,
            review=review,
            limits=self._limits(prepared, tuning, bands == APPROVE),
            audit=list(dict.fromkeys(prepared.roles.audit)),
        )

    def _limits(self, prepared: Prepared, tuning: Cases, approved: Flags) -> Limits | None:
        if not (name := prepared.roles.named.get("amount")):
            return None
        policy, lesson = self.policy.max_amount, prepared.lesson
        amounts = prepared.source.typed[name].values
        expected = sigmoid(tuning.margins[:, 0]) * amounts[tuning.rows]
        return Limits(
            amount=name,
            cap=policy.cap or float(np.fmax.reduce(amounts[lesson.target == 0], initial=0)),
            loss_budget=policy.loss_budget_for(expected[approved], tuning.weights[approved]),
            lgd=policy.lgd,
            income=policy.income_column(prepared.schema.by_name),
            multiple=policy.income.multiple if policy.income else None,
            risk_rises=lesson.settings_of(name).direction > 0,
        )

    def _remarks(self, prepared: Prepared, report: dict[str, Any]) -> list[Notice]:
        remarks, roles = [], prepared.roles
        for name in dict.fromkeys(roles.audit):
            if attribute := self._protected(profile_column(prepared.source.typed[name])):
                use = "scored, since features lists it" if name in roles.scored else "not scored"
                message = f"{name} evidently gives {attribute}. It is {use}; see `fairness`."
                remarks.append(notice("protected_attribute", message, name))
        share, given = report["metrics"]["approval_rate"], self.policy.model_fields_set
        if share < _USUAL_APPROVAL_RATE and not given & {"costs", "cutoff", "base_rate"}:
            message = (
                f"The default costs approve only {share:.0%}. Give your own policy.costs or, if "
                "bad loans are over-represented in this table, policy.base_rate."
            )
            remarks.append(notice("low_approval_rate", message))
        if (amount := roles.named.get("amount")) and report["importance"][amount] < 0.002:
            message = f"{amount} does not raise the risk, so only the cap and the budget limit it."
            remarks.append(notice("amount_has_no_effect", message, amount))
        return remarks


def _reasoner(classifier: Classifier, prepared: Prepared, tuning: Cases, bands: Ints) -> Reasoner:
    """Sets an applicant against the average of those who are only just approved."""
    ranked = np.argsort(tuning.margins[:, 0], kind="stable")
    count = min(max(10, int(_NEAR_CUTOFF * len(ranked))), classifier.predictor.rows_to_explain)
    passed = ranked[: max(count, int((bands == APPROVE).sum()))]
    near = tuning.table.take(passed[-count:])
    parts = classifier.predictor.contributions(near, np.zeros(len(near), np.int64))[1]
    usual = tuning.table.take(passed)
    return Reasoner.of(parts.mean(axis=0), usual, "approved applicants", prepared.roles.settings)
