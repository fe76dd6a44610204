"""Penalised linear models: fitting their weights, and scoring with them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import count

import numpy as np
import scipy

from adjudge_models.arrays import Flags, Floats
from adjudge_models.numerics import losses
from adjudge_models.numerics.compiled import reordering_kernel
from adjudge_models.numerics.design import Design, Examples
from adjudge_models.numerics.linear.dual import ascend_dual
from adjudge_models.numerics.optimise import Minimum, Objective, newton, quasi_newton
from adjudge_models.numerics.run import Run

_MOST_FOR_NEWTON = 400
_HESSIAN_ROWS = 20_000
_PILOT_STRIDE = 16
_PARAMETERS_A_STEP = 15  # A Hessian costs about a gradient for every so many parameters.
_MOST_FILLED_TO_THIN = 0.2
_ROWS_AT_ONCE = 2_048


Judged = tuple[Floats, Floats, Floats]
"""Each row's loss, and its first and second derivatives in each margin."""


@dataclass(frozen=True)
class Loss:
    judge: Callable[[Floats, Floats, int], Judged]
    """Of margins, target and the number of classes."""
    couples_classes: bool
    """Whether it is a softmax, in which raising one class lowers the others."""


def _log_or_squared(margins: Floats, target: Floats, classes: int) -> Judged:
    if classes <= 2:
        return losses.row_losses(margins, target, classes), *losses.slopes(margins, target, classes)
    # NumPy is slow along short rows, so the classes go first.
    shares = np.ascontiguousarray(margins.T)
    own = target.astype(np.int64), np.arange(len(target))
    shares -= shares.max(axis=0)
    own_margins = shares[own]
    totals = np.exp(shares, out=shares).sum(axis=0)
    shares /= totals
    bends = shares * (1 - shares)
    shares[own] -= 1
    return np.log(totals) - own_margins, shares.T, bends.T


def _squared_hinge(margins: Floats, target: Floats, _classes: int) -> Judged:
    sides = np.where(_is_member(target, margins.shape[1]), 1.0, -1.0)
    shortfalls = np.maximum(1 - sides * margins, 0)
    rows = np.einsum("ro,ro->r", shortfalls, shortfalls)
    return rows, -2 * sides * shortfalls, np.sign(shortfalls) * 2


LOG_OR_SQUARED = Loss(_log_or_squared, couples_classes=True)
SQUARED_HINGE = Loss(_squared_hinge, couples_classes=False)


def memberships(examples: Examples) -> Floats:
    """Rows by outputs: 1 in the row's own class, and 0 in the rest."""
    return _is_member(examples.target, examples.outputs).astype(np.float64)


def _is_member(target: Floats, outputs: int) -> Flags:
    return np.asarray(target[:, None] == (np.arange(outputs) if outputs > 1 else 1))


def ticker(run: Run, usual_steps: int = 10) -> Callable[[], None]:
    """Reports each step of a search whose length is not known."""
    steps = count()
    return lambda: run.progress(1 - usual_steps / (usual_steps + next(steps)))


def fit_weights(
    examples: Examples,
    l2: float,
    l1: float = 0.0,
    loss: Loss = LOG_OR_SQUARED,
    start: Floats | None = None,
    precision: float = 1e-7,
    run: Run | None = None,
) -> Minimum:
    """Minimises the summed loss + l2/2 |w|² + l1 |w|. The point is features + 1 by outputs.

    Its last row is the intercept, which is all but free.
    """
    tick = ticker(run or Run(threads=1))
    size, is_dense = examples.design.width + 1, examples.design.sparse is None
    if examples.outputs > 1 and not loss.couples_classes and is_dense and size <= _MOST_FOR_NEWTON:
        against_rest = (replace(examples, target=own, classes=2) for own in memberships(examples).T)
        fits = [fit_weights(one, l2, l1, loss, None, precision, run) for one in against_rest]
        return Minimum(np.hstack([f.point for f in fits]), all(f.converged for f in fits))
    is_plain = l2 > 0 and not l1 and not any(feature.monotone for feature in examples.features)
    if start is None and is_plain and examples.classes:
        if _suits_dual(examples, loss):
            dual = ascend_dual(examples, l2, loss is SQUARED_HINGE, tick)
            if dual.converged:
                return dual
            start = dual.point
        elif is_dense and len(examples) > 2 * _HESSIAN_ROWS:
            # A fit to a few of the rows saves most of the steps over them all.
            pilot = examples.take(np.arange(0, len(examples), _PILOT_STRIDE))
            start = fit_weights(pilot, max(l2, 1), loss=loss, precision=1e-4).point
    shape = size, examples.outputs
    if not (by_newton := is_dense and size * examples.outputs <= _MOST_FOR_NEWTON):
        examples = replace(examples, design=thinned(examples.design))
    problem = _Problem(examples, loss, l2, tick)
    penalty, signs = np.full(shape, float(l1)), np.zeros(shape)
    penalty[-1] = 0
    signs[: len(examples.features)] = np.array([f.monotone for f in examples.features])[:, None]
    objective = Objective(problem.value_and_gradient, penalty.ravel(), signs.ravel())
    point = (problem.first_guess() if start is None else start).ravel()
    # The loss of a number is in its own units, squared.
    tolerance = (
        precision * len(examples) * (problem.size if examples.classes else examples.target.var())
    )
    if by_newton:
        steps = max(1, point.size // _PARAMETERS_A_STEP)
        minimum = newton(objective, problem.hessian, point, tolerance / steps, steps)
    else:
        minimum = _from_centre(problem, objective, point, tolerance)
    return Minimum(minimum.point.reshape(shape), minimum.converged)


def _from_centre(problem: "_Problem", given: Objective, start: Floats, tolerance: float) -> Minimum:
    """L-BFGS with the intercept taken at the mean row. From zero, it would be entangled with
    every flag, and the search would take several times the steps."""
    examples, shape = problem.examples, problem.ridge.shape
    sums = transposed(examples.design, examples.weights[:, None])[:, 0]
    mean = sums[:-1] / sums[-1]

    def shifted(point: Floats, sign: int) -> Floats:
        weights = point.reshape(shape).copy()
        weights[-1] += sign * mean @ weights[:-1]
        return weights.ravel()

    def value_and_gradient(point: Floats) -> tuple[float, Floats]:
        value, gradient = given.value_and_gradient(shifted(point, -1))
        slopes = gradient.reshape(shape)
        slopes[:-1] -= mean[:, None] * slopes[-1]
        return value, slopes.ravel()

    centred = replace(given, value_and_gradient=value_and_gradient)
    found = quasi_newton(centred, problem.curvature(start), shifted(start, 1), tolerance)
    return Minimum(shifted(found.point, -1), found.converged)


def thinned(design: Design) -> Design:
    """With the dense block among the sparse, if it is mostly flags that are off."""
    dense = design.dense
    if np.count_nonzero(dense[:1_000]) >= _MOST_FILLED_TO_THIN * dense[:1_000].size:
        return design
    filled = np.flatnonzero(dense != 0)
    starts = np.searchsorted(filled, np.arange(len(dense) + 1) * dense.shape[1])
    own = scipy.sparse.csr_array((dense.take(filled), filled % dense.shape[1], starts), dense.shape)
    joined = own if design.sparse is None else scipy.sparse.hstack([own, design.sparse], "csr")
    return Design(np.empty((len(dense), 0)), joined, design.has_text)


def _suits_dual(examples: Examples, loss: Loss) -> bool:
    """The dual crawls where many rows share their features, as they do in the dense block.

    It is still the quicker in a wide table, for many classes or for a hinge.
    """
    design = examples.design
    is_vast = (examples.outputs > 1 or loss is SQUARED_HINGE) and 2 * design.width > len(design)
    return design.sparse is not None and (is_vast or not design.dense.shape[1])


def linear_margins(design: Design, weights: Floats) -> Floats:
    margins = _row_products(design.dense, weights)
    if design.sparse is not None:
        margins += design.sparse @ weights[design.dense.shape[1] : -1]
    return margins


@reordering_kernel
def _row_products(dense: Floats, weights: Floats) -> Floats:
    # BLAS would round a row differently alone and in a batch.
    margins = np.empty((len(dense), weights.shape[1]))
    by_output = weights[: dense.shape[1]].T.copy()
    for row in range(len(dense)):
        for output in range(weights.shape[1]):
            total = weights[-1, output]
            for feature in range(dense.shape[1]):
                total += dense[row, feature] * by_output[output, feature]
            margins[row, output] = total
    return margins


class _Problem:
    def __init__(self, examples: Examples, loss: Loss, l2: float, tick: Callable[[], None]) -> None:
        self.examples, self.loss, self.tick, self._is_first = examples, loss, tick, True
        # A hinge's loss can reach zero, and then all that is left is of the penalty's size.
        self.size = min(l2, 1) if loss is SQUARED_HINGE else 1.0
        self.ridge = np.full((examples.design.width + 1, examples.outputs), float(l2))
        # The slight pull keeps the intercept finite for a class that has no row here.
        self.ridge[-1] = 1e-3 * self.size if examples.classes else 0.0

    def first_guess(self) -> Floats:
        examples, guess = self.examples, np.zeros_like(self.ridge)
        if examples.classes and self.loss.couples_classes:
            codes = examples.target.astype(np.int64)
            logs = np.log(np.bincount(codes, examples.weights, examples.classes) + 0.5)
            guess[-1] = logs[1] - logs[0] if examples.classes == 2 else logs - logs.mean()
        return guess

    def value_and_gradient(self, point: Floats) -> tuple[float, Floats]:
        examples, weights = self.examples, point.reshape(self.ridge.shape)
        self.tick()
        margins = products(examples.design, weights)
        rows, slopes, bends = self.loss.judge(margins, examples.target, examples.classes)
        value = examples.weights @ rows + 0.5 * (self.ridge * weights**2).sum()
        self._latest, pull = (margins, bends), slopes * examples.weights[:, None]
        return float(value), (transposed(examples.design, pull) + self.ridge * weights).ravel()

    def curvature(self, point: Floats) -> Floats:
        """The diagonal of the Hessian."""
        examples, design = self.examples, self.examples.design
        margins = products(design, point.reshape(self.ridge.shape))
        bends = self.loss.judge(margins, examples.target, examples.classes)[2]
        diagonal = transposed(squared(design), bends * examples.weights[:, None]) + self.ridge
        return np.ravel(diagonal + 1e-9)

    def hessian(self, _point: Floats) -> Floats:
        """At the point last valued, which is where Newton's method asks for it."""
        examples, (size, outputs) = self.examples, self.ridge.shape
        margins, bends = self._latest
        is_first, self._is_first = self._is_first, False
        if is_first and outputs > 1:
            return self._rough_hessian(losses.probabilities(margins), bends)
        rows, weights = _curvature_sample(bends.sum(axis=1), examples.weights)
        some = Design(examples.design.dense[rows])
        hessian = np.zeros((size, outputs, size, outputs))
        if outputs > 1:
            features = np.column_stack([some.dense, np.ones(len(some))])
            shares = losses.probabilities(margins[rows]) * np.sqrt(weights)[:, None]
            spread = (features[:, :, None] * shares[:, None, :]).reshape(len(weights), -1)
            hessian -= (spread.T @ spread).reshape(hessian.shape)
        for output in range(outputs):
            hessian[:, output, :, output] = gram(some, weights * bends[rows, output])
        return hessian.reshape(size * outputs, -1) + np.diag(self.ridge.ravel())

    def _rough_hessian(self, shares: Floats, bends: Floats) -> Floats:
        """As if every row were in doubt between the same classes. It takes one Gram matrix."""
        weights = self.examples.weights
        doubt = weights * bends.sum(axis=1)
        between = np.diag(weights @ shares) - (shares.T * weights) @ shares
        within = gram(self.examples.design, doubt) / (doubt.sum() or 1)
        return np.asarray(np.kron(within, between) + np.diag(self.ridge.ravel()))


def _curvature_sample(bends: Floats, weights: Floats) -> tuple[np.ndarray | slice, Floats]:
    """Rows enough to estimate the Hessian, drawn by how much they add to it, and their weights."""
    mass = bends * weights
    if len(mass) <= 2 * _HESSIAN_ROWS or not mass.any():
        return slice(None), weights
    chances = np.minimum(1, mass * (_HESSIAN_ROWS / mass.sum()))
    rows = np.flatnonzero(np.random.default_rng(0).random(len(mass)) < chances)
    return rows, weights[rows] / chances[rows]


def squared(design: Design) -> Design:
    return Design(design.dense**2, None if design.sparse is None else design.sparse.power(2))


def products(design: Design, weights: Floats) -> Floats:
    """Margins for fitting: quicker than `linear_margins`, but rounded by the batch."""
    width = design.dense.shape[1]
    margins: Floats = design.dense @ weights[:width] + weights[-1]
    return margins if design.sparse is None else margins + design.sparse @ weights[width:-1]


def transposed(design: Design, by_row: Floats) -> Floats:
    sparse = [] if design.sparse is None else [design.sparse.T @ by_row]
    return np.vstack([(by_row.T @ design.dense).T, *sparse, by_row.sum(axis=0)])


def gram(design: Design, weights: Floats) -> Floats:
    """The weighted products of each pair of features, with a last feature of ones."""
    width, roots = design.dense.shape[1], np.sqrt(weights)[:, None]
    sums = np.zeros((design.width + 1, design.width + 1))
    is_even = (weights == 1).all()
    for start in range(0, len(design), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        scaled = design.dense[rows] if is_even else design.dense[rows] * roots[rows]
        sums[:width, :width] += scaled.T @ scaled
    if design.sparse is not None:
        weighted = design.sparse.multiply(weights[:, None]).T
        sums[width:-1, :width] = weighted @ design.dense
        sums[:width, width:-1] = sums[width:-1, :width].T
        sums[width:-1, width:-1] = (weighted @ design.sparse).toarray()
    sums[-1] = sums[:, -1] = transposed(design, weights[:, None])[:, 0]
    return sums
