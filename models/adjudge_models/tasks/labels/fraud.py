"""Fraud: approve, review or block each transaction, whichever is expected to cost least."""

from typing import Any, ClassVar, Literal

import numpy as np

from adjudge_models.arrays import Floats
from adjudge_models.columns.profile import ColumnProfile
from adjudge_models.columns.reading import Reading
from adjudge_models.columns.table import Table
from adjudge_models.errors import notice
from adjudge_models.learners.base import Goal
from adjudge_models.numerics.losses import sigmoid
from adjudge_models.plain import stored
from adjudge_models.policies.actions import APPROVE, REFUSE, REVIEW, rate
from adjudge_models.policies.fraud import FraudPolicy, Tariff
from adjudge_models.policies.reasons import Reasoner
from adjudge_models.policies.rules import Forcing
from adjudge_models.tasks.base import Answer, Explain
from adjudge_models.tasks.labels.judge import Cases, Classifier, ClassJudge
from adjudge_models.tasks.labels.recipe import Classifying
from adjudge_models.tasks.labels.screening import ScreeningJudge, check_rules
from adjudge_models.tasks.prepared import Prepared
from adjudge_models.tasks.roles import Roles


@stored("fraud")
class FraudJudge(ScreeningJudge):
    decisions: ClassVar[tuple[str, str, str]] = ("block", "review", "approve")
    amount: str | None
    tariff: Tariff
    review_budget: float
    single_threshold: float
    """The best that one threshold did in training, which the report sets the policy against."""

    def answer(self, reading: Reading, explain: Explain) -> list[Answer]:
        risks = sigmoid(self.classifier.predictor.margins(reading.table)[:, 0])
        sizes = self.tariff.sizes(_amounts(reading.table, self.amount))
        actions = self.tariff.actions(risks, sizes)
        causes = self.forcing.apply(reading.table, actions)
        answers = self._answers(reading, risks, actions)
        losses = self.tariff.costs(risks, sizes)[APPROVE].tolist()
        for answer, loss in zip(answers, losses, strict=True):
            answer["expected_loss"] = loss
        self._explain(answers, reading, explain, actions, causes)
        return answers

    def policy_summary(self) -> dict[str, Any]:
        rules = [cause.text for cause in self.forcing.causes]
        return {**vars(self.tariff), "review_budget": self.review_budget, "rules": rules}

    def assess(self, cases: Cases, report: dict[str, Any]) -> None:
        risks, weights = sigmoid(cases.margins[:, 0]), cases.weights
        sizes = self.tariff.sizes(_amounts(cases.table, self.amount))
        actions = self.tariff.actions(risks, sizes)
        self.forcing.apply(cases.table, actions)
        costs = self.tariff.costs(cases.truth, sizes)
        frauds = weights * cases.truth
        spent = float(weights @ np.choose(actions, costs))
        by_threshold = np.where(risks >= self.single_threshold, costs[REFUSE], costs[APPROVE])
        stopped = np.choose(actions, (1.0, self.tariff.catch_rate, 0.0))
        riskiest = np.argsort(-risks, kind="stable")
        budget = self.review_budget * weights.sum() + 1e-9
        riskiest = riskiest[np.cumsum(weights[riskiest]) <= budget]
        measures = {
            "block_rate": rate(weights * (actions == REFUSE), weights),
            "review_rate": rate(weights * (actions == REVIEW), weights),
            "precision_at_budget": rate(frauds[riskiest], weights[riskiest]),
            "recall_at_budget": rate(frauds[riskiest], frauds),
            "recall_by_value": rate(frauds * sizes * stopped, frauds * sizes),
            "money_saved": float(weights @ costs[APPROVE]) - spent,
            "money_saved_over_threshold": float(weights @ by_threshold) - spent,
        }
        report["metrics"] |= measures
        if absent := [name for name, value in measures.items() if value is None]:
            message = f"No value for {', '.join(absent)}: no fraud, or no row within the budget."
            report["warnings"].append(notice("measure_undefined", message))


class Fraud(Classifying, frozen=True):
    """Approve, review or block a transaction, by expected cost."""

    needs_event: ClassVar[bool] = True
    goals: ClassVar[frozenset[Goal]] = frozenset({"two_classes"})
    measures: ClassVar[tuple[str, ...]] = (
        *Classifying.measures,
        *("block_rate", "review_rate", "precision_at_budget", "recall_at_budget"),
        *("recall_by_value", "money_saved", "money_saved_over_threshold"),
    )
    task: Literal["fraud"] = "fraud"
    policy: FraudPolicy = FraudPolicy()

    @property
    def _base_rate(self) -> float | None:
        return self.policy.base_rate

    def _roles(self, columns: list[ColumnProfile], rows: int) -> Roles:
        roles = super()._roles(columns, rows)
        check_rules(self.policy.rules, columns, roles)
        return roles

    def _judge(self, classifier: Classifier, prepared: Prepared, tuning: Cases) -> ClassJudge:
        amount = prepared.roles.named.get("amount")
        budget = self.policy.review_budget
        tariff = self.policy.tariff(_amounts(prepared.lesson.table, amount))
        risks = sigmoid(tuning.margins[:, 0])
        sizes = tariff.sizes(_amounts(tuning.table, amount))
        # Reasons set a transaction against ordinary ones.
        good = np.flatnonzero(tuning.truth == tuning.truth.min())
        usual = tuning.table.take(good[:: 1 + len(good) // classifier.predictor.rows_to_explain])
        parts = classifier.predictor.contributions(usual, np.zeros(len(usual), np.int64))[1]
        return FraudJudge(
            classifier=classifier,
            forcing=Forcing.of(self.policy.rules, prepared.schema.by_name),
            reasoner=Reasoner.of(parts.mean(axis=0), usual, "good cases", prepared.roles.settings),
            amount=amount,
            tariff=tariff.within(budget, risks, sizes, tuning.weights),
            review_budget=budget,
            single_threshold=tariff.best_threshold(risks, sizes, tuning.truth, tuning.weights),
        )


def _amounts(table: Table, name: str | None) -> Floats:
    return np.ones(len(table)) if name is None else table.values[:, table.position(name)]
