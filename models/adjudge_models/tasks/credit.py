"""Credit: a score and a decision for each applicant."""

import math
from typing import ClassVar, Literal

from adjudge_models.columns.reading import Reading
from adjudge_models.fitting.fit import Fitted
from adjudge_models.numerics.losses import sigmoid
from adjudge_models.plain import stored
from adjudge_models.policies.evidence import withhold_doubtful
from adjudge_models.tasks.base import Answer, Explain
from adjudge_models.tasks.classifier import Classifier, Classifying, ClassJudge
from adjudge_models.tasks.supervised import Prepared

_FACTOR = 20 / math.log(2)  # 20 points double the odds
_OFFSET = 600 - _FACTOR * math.log(50)  # 600 points at 50 to 1
_CUTOFF = 1 / 6  # a bad loan costs five times a good one turned away


@stored("credit")
class CreditJudge(ClassJudge):
    cutoff: float

    def answer(self, reading: Reading, explain: Explain) -> list[Answer]:
        margins = self.classifier.predictor.margins(reading.table)[:, 0]
        scores = _OFFSET - _FACTOR * margins
        answers: list[Answer] = [
            {"decision": "approve" if p < self.cutoff else "decline", "probability": p, "score": s}
            for p, s in zip(sigmoid(margins).tolist(), scores.tolist(), strict=True)
        ]
        withhold_doubtful(answers, reading.doubts)
        return answers


class Credit(Classifying, frozen=True):
    """Approve or decline an applicant, with a score."""

    needs_event: ClassVar[bool] = True
    task: Literal["credit"] = "credit"

    def _judge(self, classifier: Classifier, prepared: Prepared, fitted: Fitted) -> ClassJudge:
        return CreditJudge(classifier, _CUTOFF)
