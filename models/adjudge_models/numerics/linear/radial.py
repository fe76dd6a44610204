"""The support vector machine with a radial (RBF) kernel: its dual problem, and its scores."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from adjudge_models.arrays import Array, Floats
from adjudge_models.numerics.compiled import reordering_kernel
from adjudge_models.numerics.design import Design
from adjudge_models.numerics.optimise import Minimum, Tick

_WORKING_ROWS = 1_536
_CELLS_AT_ONCE = 1 << 18
_TOLERANCE = 5e-3


@dataclass(frozen=True)
class Centres:
    """Rows to which others are likened by exp(-gamma * distance²)."""

    rows: Design
    gamma: float

    def likeness(self, design: Design) -> Array:
        """Rows by centres. A row's result does not depend on the rows beside it."""
        squares = np.zeros((len(design), len(self.rows)), np.float32)
        if design.sparse is not None:
            across, lengths = self._sparse
            squares += design.sparse.power(2).sum(axis=1)[:, None] + lengths
            squares -= 2 * (design.sparse @ across).toarray()
        _liken(design.dense, self._by_feature, self.gamma, squares)
        return squares

    def sums(self, design: Design, pulls: Floats) -> Floats:
        """Rows by outputs, from `pulls` as outputs by centres. The kernel's + 1 is the bias."""
        size = 1 + _CELLS_AT_ONCE // (len(self.rows) + 1)
        sums, pulls = np.empty((len(design), len(pulls))), np.ascontiguousarray(pulls)
        for start in range(0, len(design), size):
            rows = np.arange(start, min(start + size, len(design)))
            sums[rows] = _weigh(self.likeness(design.take(rows)), pulls)
        return np.asarray(sums + pulls.sum(axis=1))

    @cached_property
    def _by_feature(self) -> Array:
        return np.ascontiguousarray(self.rows.dense.T, np.float32)

    @cached_property
    def _sparse(self) -> tuple[Any, Floats]:
        assert self.rows.sparse is not None
        return self.rows.sparse.T.tocsr(), self.rows.sparse.power(2).sum(axis=1)


def fit_pulls(
    design: Design, sides: Floats, caps: Floats, gamma: float, tick: Tick
) -> tuple[Minimum, Floats]:
    """Each row's signed dual weight, and its score, both as outputs by rows like `sides`.

    Each round solves for the rows furthest from their best, then rescores all by those that
    moved. So the answer is exact, and memory never grows with the square of the rows.
    """
    pulls, slopes = np.zeros_like(sides), sides.copy()
    low, high = np.minimum(sides * caps, 0), np.maximum(sides * caps, 0)
    random, kept = np.random.default_rng(0), np.empty(0, np.int64)
    shuffled = random.permutation(len(design))
    size = len(design) if len(design) <= 2 * _WORKING_ROWS else _WORKING_ROWS
    for _ in range(100 + len(design) // 50):
        tick()
        rising, falling = np.where(pulls < high, slopes, -9), np.where(pulls > low, -slopes, -9)
        unrest = np.maximum(rising, falling).max(axis=0)
        if (worst := unrest.max()) < _TOLERANCE:
            break
        unrest[kept] = np.inf
        rows = shuffled[np.argsort(-unrest[shuffled], kind="stable")[:size]]
        some, before = design.take(rows), pulls.take(rows, axis=1)
        likeness, after = Centres(some, gamma).likeness(some), before.copy()
        enough = max(_TOLERANCE / 2, worst / 10 if len(rows) < len(design) else 0)
        settled = slopes.take(rows, axis=1).astype(np.float32)
        _settle(likeness, after, settled, low.take(rows, axis=1), high.take(rows, axis=1), enough)
        pulls[:, rows], moved = after, np.flatnonzero((after != before).any(axis=0))
        if size == len(design):
            slopes[:, rows] = settled
        else:
            slopes -= Centres(some.take(moved), gamma).sums(design, (after - before)[:, moved]).T
        # Rows on the margin stay for the next round, or two sets would undo each other's work.
        is_free = ((after > low[:, rows]) & (after < high[:, rows])).any(axis=0)
        kept = random.permutation(rows[is_free])[: _WORKING_ROWS // 2]
    return Minimum(pulls, bool(worst < _TOLERANCE)), sides - slopes


@reordering_kernel
def _settle(
    likeness: Array, pulls: Floats, slopes: Array, low: Floats, high: Floats, enough: float
) -> None:
    """Coordinate ascent within the bounds. A row's kernel with itself is 2, with the bias."""
    order, state = np.arange(len(likeness)), 1
    for output in range(len(pulls)):
        slope = slopes[output]
        for _ in range(500):
            is_settled = True
            # The rows overlap so much that any one fixed order converges many times slower.
            for place in range(1, len(order)):
                state = state * 48_271 % 2_147_483_647
                swap = state % (place + 1)
                order[place], order[swap] = order[swap], order[place]
            for row in order:
                best = pulls[output, row] + slope[row] / 2
                best = min(max(best, low[output, row]), high[output, row])
                if best == pulls[output, row] or abs(slope[row]) < enough:
                    continue
                change, is_settled = np.float32(best - pulls[output, row]), False
                pulls[output, row] = best
                for other in range(len(slope)):
                    slope[other] -= change * likeness[row, other] + change
            if is_settled:
                break


@reordering_kernel
def _liken(dense: Floats, centres: Array, gamma: float, squares: Array) -> None:
    """Adds the dense block to the squared distances, and turns them into likeness."""
    for row in range(len(dense)):
        line = squares[row]
        for feature in range(len(centres)):
            value = np.float32(dense[row, feature])
            for centre in range(len(line)):
                apart = value - centres[feature, centre]
                line[centre] += apart * apart
        for centre in range(len(line)):
            # exp(-x) as a short series at x / 32, squared five times: unlike libm, it vectorises.
            x = -min(gamma * line[centre], 32.0) / 32
            power = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x / 720)))))
            for _ in range(5):
                power *= power
            line[centre] = power


@reordering_kernel
def _weigh(likeness: Array, pulls: Floats) -> Floats:
    sums = np.empty((len(likeness), len(pulls)))
    for row in range(len(likeness)):
        for output in range(len(pulls)):
            total = 0.0
            for centre in range(pulls.shape[1]):
                total += likeness[row, centre] * pulls[output, centre]
            sums[row, output] = total
    return sums
