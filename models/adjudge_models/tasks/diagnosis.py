"""Diagnosis: the causes of a case, most likely first."""

from typing import Literal

from adjudge_models.columns.reading import Reading
from adjudge_models.fitting.fit import Fitted
from adjudge_models.plain import stored
from adjudge_models.policies.evidence import withhold_doubtful
from adjudge_models.tasks.base import Answer, Explain
from adjudge_models.tasks.classification import ranked_labels
from adjudge_models.tasks.classifier import Classifier, Classifying, ClassJudge
from adjudge_models.tasks.supervised import Prepared


@stored("diagnosis")
class DiagnosisJudge(ClassJudge):
    def answer(self, reading: Reading, explain: Explain) -> list[Answer]:
        ranked = ranked_labels(
            self.classifier.classes, self.classifier.probabilities(reading.table)
        )
        answers = [{"decision": "diagnose", **answer} for answer in ranked]
        withhold_doubtful(answers, reading.doubts)
        return answers


class Diagnosis(Classifying, frozen=True):
    """Rank the causes of a fault or a symptom."""

    task: Literal["diagnosis"] = "diagnosis"

    def _judge(self, classifier: Classifier, prepared: Prepared, fitted: Fitted) -> ClassJudge:
        return DiagnosisJudge(classifier)
