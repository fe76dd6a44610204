"""The model that every linear learner fits."""

from typing import Any

import numpy as np

from adjudge_models.arrays import Floats, Ints
from adjudge_models.learners.base import Model, Terms
from adjudge_models.numerics.design import Design, Examples
from adjudge_models.numerics.linear import linear_margins
from adjudge_models.plain import stored

_LISTED_WEIGHTS = 500


@stored("linear_model")
class LinearModel(Model):
    weights: Floats
    """Features by outputs, and a last row of intercepts."""
    centre: Floats
    """The mean training row of the dense block, from which contributions are measured."""
    facts: dict[str, Any]
    """What the learner has to say of its fit."""

    @classmethod
    def of(cls, weights: Floats, examples: Examples, **facts: Any) -> "LinearModel":
        centre = examples.weights @ examples.design.dense / examples.weights.sum()
        return cls(np.ascontiguousarray(weights), centre, facts)

    def margins(self, design: Design) -> Floats:
        return linear_margins(design, self.weights)

    def contributions(self, design: Design, outputs: Ints) -> tuple[Floats, Floats]:
        weights = self.weights.T[outputs]
        distances = design.dense - self.centre
        if design.sparse is not None:
            distances = np.hstack([distances, design.sparse.toarray()])
        baselines = self.centre @ self.weights[: len(self.centre)] + self.weights[-1]
        return baselines[outputs], distances * weights[:, :-1]

    @property
    def cautions(self) -> list[str]:
        return [] if self.facts.get("converged", True) else ["The fit stopped before it converged."]

    def summary(self, terms: Terms) -> dict[str, Any]:
        largest = np.argsort(-np.abs(self.weights[:-1]).max(axis=1), kind="stable")
        rows = (self.weights[:, 0] if self.weights.shape[1] == 1 else self.weights).tolist()
        weights = {terms.names[index]: rows[index] for index in largest[:_LISTED_WEIGHTS].tolist()}
        return {**self.facts, "intercept": rows[-1], "weights": weights}
