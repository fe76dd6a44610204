"""Classification: the most likely label of each record."""

from typing import Literal

import numpy as np

from adjudge_models.arrays import Floats
from adjudge_models.columns.reading import Reading
from adjudge_models.fitting.fit import Fitted
from adjudge_models.plain import stored
from adjudge_models.tasks.base import Answer, Explain
from adjudge_models.tasks.classifier import Classifier, Classifying, ClassJudge
from adjudge_models.tasks.supervised import Prepared
from adjudge_models.tasks.targets import Classes


def ranked_labels(classes: Classes, shares: Floats) -> list[Answer]:
    """Each row's `label`, and its `probabilities` with the most likely first."""
    order = np.argsort(-shares, axis=1, kind="stable")
    ranked = np.take_along_axis(shares, order, axis=1).tolist()
    answers: list[Answer] = [
        {"label": labels[0], "probabilities": dict(zip(labels, row, strict=True))}
        for labels, row in zip(classes.label_array[order].tolist(), ranked, strict=True)
    ]
    if classes.event is not None:
        for answer, share in zip(answers, shares[:, classes.event].tolist(), strict=True):
            answer["probability"] = share
    return answers


@stored("classification")
class ClassificationJudge(ClassJudge):
    def answer(self, reading: Reading, explain: Explain) -> list[Answer]:
        return ranked_labels(self.classifier.classes, self.classifier.probabilities(reading.table))


class Classification(Classifying, frozen=True):
    """The most likely label of a record, and the probability of each."""

    task: Literal["classification"] = "classification"

    def _judge(self, classifier: Classifier, prepared: Prepared, fitted: Fitted) -> ClassJudge:
        return ClassificationJudge(classifier)
