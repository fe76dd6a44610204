"""Classification: the most likely label of each record."""

from typing import Literal

from adjudge_models.columns.reading import Reading
from adjudge_models.numerics.losses import probabilities
from adjudge_models.plain import stored
from adjudge_models.tasks.base import Answer, Explain
from adjudge_models.tasks.class_judge import Cases, Classifier, ClassJudge
from adjudge_models.tasks.classifying import Classifying
from adjudge_models.tasks.supervised import Prepared


@stored("classification")
class ClassificationJudge(ClassJudge):
    def answer(self, reading: Reading, explain: Explain) -> list[Answer]:
        table = reading.table
        answers, order = self._ranked(probabilities(self.classifier.predictor.margins(table)))
        if explain == "all":
            top = order[:, 0]
            self._add_contributions(answers, table, *self._contributions_to(table, top), top)
        return answers


class Classification(Classifying, frozen=True):
    """The most likely label of a record, and the probability of each."""

    task: Literal["classification"] = "classification"

    def _judge(self, classifier: Classifier, prepared: Prepared, tuning: Cases) -> ClassJudge:
        return ClassificationJudge(classifier)
