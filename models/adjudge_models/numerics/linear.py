"""Penalised linear models: fitting their weights, and scoring with them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from adjudge_models.arrays import Floats
from adjudge_models.numerics import losses
from adjudge_models.numerics.compiled import kernel
from adjudge_models.numerics.design import Design, Examples
from adjudge_models.numerics.optimise import Minimum, Objective, newton, quasi_newton

_MOST_FOR_NEWTON = 400
_HESSIAN_ROWS = 20_000


@dataclass(frozen=True)
class Loss:
    """Functions of margins, target and the number of classes, as in `losses`."""

    rows: Callable[[Floats, Floats, int], Floats] = losses.row_losses
    slopes: Callable[[Floats, Floats, int], tuple[Floats, Floats]] = losses.slopes
    couples_classes: bool = True
    """Whether it is a softmax, in which raising one class lowers the others."""


def fit_weights(
    examples: Examples,
    l2: float,
    l1: float = 0.0,
    loss: Loss | None = None,
    start: Floats | None = None,
    precision: float = 1e-7,
) -> Minimum:
    """Minimises the summed loss + l2/2 |w|² + l1 |w|. The point is features + 1 by outputs.

    Its last row is the intercept, which is all but free.
    """
    problem = _Problem(examples, loss or Loss(), l2)
    shape = problem.ridge.shape
    penalty, signs = np.full(shape, float(l1)), np.zeros(shape)
    penalty[-1] = 0
    signs[: len(examples.features)] = np.array([f.monotone for f in examples.features])[:, None]
    objective = Objective(problem.value_and_gradient, penalty.ravel(), signs.ravel())
    point = (problem.first_guess() if start is None else start).ravel()
    # The loss of a number is in its own units, squared.
    tolerance = precision * len(examples) * (1.0 if examples.classes else examples.target.var())
    if examples.design.sparse is None and point.size <= _MOST_FOR_NEWTON:
        minimum = newton(objective, problem.hessian, point, tolerance)
    else:
        minimum = quasi_newton(objective, problem.curvature(point), point, tolerance)
    return Minimum(minimum.point.reshape(shape), minimum.converged)


def linear_margins(design: Design, weights: Floats) -> Floats:
    margins = _row_products(design.dense, weights)
    if design.sparse is not None:
        margins += design.sparse @ weights[design.dense.shape[1] : -1]
    return margins


@kernel
def _row_products(dense: Floats, weights: Floats) -> Floats:
    # BLAS would round a row differently alone and in a batch.
    margins = np.empty((len(dense), weights.shape[1]))
    for row in range(len(dense)):
        for output in range(weights.shape[1]):
            total = weights[-1, output]
            for feature in range(dense.shape[1]):
                total += dense[row, feature] * weights[feature, output]
            margins[row, output] = total
    return margins


class _Problem:
    def __init__(self, examples: Examples, loss: Loss, l2: float) -> None:
        self.examples, self.loss = examples, loss
        self.ridge = np.full((examples.design.width + 1, examples.outputs), float(l2))
        # The slight pull keeps the intercept finite for a class that has no row here.
        self.ridge[-1] = 1e-3 if examples.classes else 0.0

    def first_guess(self) -> Floats:
        examples, guess = self.examples, np.zeros_like(self.ridge)
        if examples.classes and self.loss.couples_classes:
            codes = examples.target.astype(np.int64)
            logs = np.log(np.bincount(codes, examples.weights, examples.classes) + 0.5)
            guess[-1] = logs[1] - logs[0] if examples.classes == 2 else logs - logs.mean()
        return guess

    def value_and_gradient(self, point: Floats) -> tuple[float, Floats]:
        examples, weights = self.examples, point.reshape(self.ridge.shape)
        judged = _margins(examples.design, weights), examples.target, examples.classes
        value = examples.weights @ self.loss.rows(*judged) + 0.5 * (self.ridge * weights**2).sum()
        pull = self.loss.slopes(*judged)[0] * examples.weights[:, None]
        return float(value), (_transposed(examples.design, pull) + self.ridge * weights).ravel()

    def curvature(self, point: Floats) -> Floats:
        """The diagonal of the Hessian."""
        examples, design = self.examples, self.examples.design
        margins = _margins(design, point.reshape(self.ridge.shape))
        bends = self.loss.slopes(margins, examples.target, examples.classes)[1]
        squares = Design(design.dense**2, None if design.sparse is None else design.sparse.power(2))
        diagonal = _transposed(squares, bends * examples.weights[:, None]) + self.ridge
        return np.ravel(diagonal + 1e-9)

    def hessian(self, point: Floats) -> Floats:
        examples, (size, outputs) = self.examples, self.ridge.shape
        margins = _margins(examples.design, point.reshape(size, outputs))
        bends = self.loss.slopes(margins, examples.target, examples.classes)[1]
        rows, weights = _curvature_sample(bends.sum(axis=1), examples.weights)
        features = np.column_stack([examples.design.dense[rows], np.ones(len(weights))])
        hessian = np.zeros((size, outputs, size, outputs))
        if outputs > 1 and self.loss.couples_classes:
            shares = losses.probabilities(margins[rows]) * np.sqrt(weights)[:, None]
            spread = (features[:, :, None] * shares[:, None, :]).reshape(len(weights), -1)
            hessian -= (spread.T @ spread).reshape(hessian.shape)
        for output in range(outputs):
            scaled = features * np.sqrt(weights * bends[rows, output])[:, None]
            hessian[:, output, :, output] = scaled.T @ scaled
        return hessian.reshape(size * outputs, -1) + np.diag(self.ridge.ravel())


def _curvature_sample(bends: Floats, weights: Floats) -> tuple[np.ndarray | slice, Floats]:
    """Rows enough to estimate the Hessian, drawn by how much they add to it, and their weights."""
    mass = bends * weights
    if len(mass) <= 2 * _HESSIAN_ROWS or not mass.any():
        return slice(None), weights
    chances = np.minimum(1, mass * (_HESSIAN_ROWS / mass.sum()))
    rows = np.flatnonzero(np.random.default_rng(0).random(len(mass)) < chances)
    return rows, weights[rows] / chances[rows]


def _margins(design: Design, weights: Floats) -> Floats:
    width = design.dense.shape[1]
    margins: Floats = design.dense @ weights[:width] + weights[-1]
    return margins if design.sparse is None else margins + design.sparse @ weights[width:-1]


def _transposed(design: Design, by_row: Floats) -> Floats:
    sparse = [] if design.sparse is None else [design.sparse.T @ by_row]
    return np.vstack([(by_row.T @ design.dense).T, *sparse, by_row.sum(axis=0)])
