"""Fraud: a decision for each transaction."""

from typing import ClassVar, Literal

from adjudge_models.columns.reading import Reading
from adjudge_models.fitting.fit import Fitted
from adjudge_models.plain import stored
from adjudge_models.policies.evidence import withhold_doubtful
from adjudge_models.tasks.base import Answer, Explain
from adjudge_models.tasks.classifier import Classifier, Classifying, ClassJudge
from adjudge_models.tasks.supervised import Prepared


@stored("fraud")
class FraudJudge(ClassJudge):
    def answer(self, reading: Reading, explain: Explain) -> list[Answer]:
        answers: list[Answer] = [
            {"decision": "approve" if p < 0.5 else "block", "probability": p}
            for p in self.classifier.probabilities(reading.table)[:, 1].tolist()
        ]
        withhold_doubtful(answers, reading.doubts)
        return answers


class Fraud(Classifying, frozen=True):
    """Approve or block a transaction."""

    needs_event: ClassVar[bool] = True
    task: Literal["fraud"] = "fraud"

    def _judge(self, classifier: Classifier, prepared: Prepared, fitted: Fitted) -> ClassJudge:
        return FraudJudge(classifier)
