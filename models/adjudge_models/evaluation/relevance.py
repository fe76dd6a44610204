"""What one column says of the target by itself, and whether that is too good to be true."""

import math

import numpy as np

from adjudge_models.arrays import Floats, Ints
from adjudge_models.encoders.lesson import Lesson
from adjudge_models.errors import Notice, notice

_MOST_ROWS = 20_000
_GIVES_AWAY = 0.85  # of the target's variance
_GIVES_AWAY_A_VALUE = 0.97
_LEAK = "If it is only known after the outcome, add it to ignore."


def mutual_information(lesson: Lesson, position: int) -> float:
    """In nats, less what the same number of bands would show by chance."""
    counts = _cross_table(lesson, position)
    total = counts.sum()
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / total
    seen = counts > 0
    chance = (seen.sum() - seen.any(axis=0).sum() - seen.any(axis=1).sum() + 1) / 2
    return float((counts[seen] @ np.log(counts[seen] / expected[seen]) - chance) / total)


def information_value(lesson: Lesson, position: int) -> float:
    """For more than two outcomes, the mean of each against the rest."""
    counts = _cross_table(lesson, position)
    ones, others = counts + 0.5, counts.sum(axis=1, keepdims=True) - counts + 0.5
    ones, others = ones / ones.sum(axis=0), others / others.sum(axis=0)
    return float(((ones - others) * np.log(ones / others)).sum(axis=0).mean())


def suspected_leaks(lesson: Lesson, seed: int) -> list[Notice]:
    """A leak cannot be told from a very good predictor, so it is named and left in."""
    lesson, found = lesson.sample(_MOST_ROWS, seed), []
    for position, column in enumerate(lesson.table.columns):
        bands = _bands(lesson, position, 64)
        share = _explained(bands, lesson)
        if share >= (_GIVES_AWAY if lesson.classes else _GIVES_AWAY_A_VALUE):
            message = f"{column.name} alone explains {share:.0%} of the target. {_LEAK}"
        elif rows := _sure_sign(bands, lesson, position):
            value = lesson.table.write(rows[0], position) or "missing"
            message = (
                f"Where {column.name} is {value}, the outcome is all but certain "
                f"({len(rows)} rows). {_LEAK}"
            )
        else:
            continue
        found.append(notice("suspected_leak", message, column.name))
    return found


def _bands(lesson: Lesson, position: int, count: int) -> Ints:
    """Each row's band, from 0 up without gaps. Missing is a band, and rare labels share one."""
    values = lesson.table.values[:, position]
    _, codes, sizes = np.unique(values, return_inverse=True, return_counts=True)
    if lesson.table.columns[position].type in ("label", "text"):
        codes = np.where(sizes[codes] >= 5, codes, -1) if len(sizes) > count else codes
    elif len(sizes) > count:
        rows_below = (np.cumsum(sizes) - sizes)[codes]
        codes = np.where(np.isnan(values), -1, rows_below * count // len(values))
    return np.unique(codes, return_inverse=True)[1]


def _cross_table(lesson: Lesson, position: int) -> Floats:
    bands, outcomes = _bands(lesson, position, 10), lesson.target.astype(np.int64)
    if not lesson.classes:
        outcomes = np.searchsorted(np.quantile(lesson.target, [0.2, 0.4, 0.6, 0.8]), lesson.target)
    width = int(outcomes.max()) + 1
    cells = np.bincount(bands * width + outcomes, lesson.weights, (bands.max() + 1) * width)
    return cells.reshape(-1, width).astype(np.float64)


def _explained(bands: Ints, lesson: Lesson) -> float:
    """The share of the target's variance that each row's band, without that row, accounts for."""
    sizes, target, rows = np.bincount(bands), lesson.target, len(bands)
    if lesson.classes:
        cells = np.unique(bands * lesson.classes + target.astype(np.int64), return_counts=True)
        within = sizes - np.bincount(cells[0] // lesson.classes, cells[1] ** 2) / sizes
        total = rows - (np.bincount(target.astype(np.int64)) ** 2).sum() / rows
    else:
        target = (target - target.mean()) / (np.ptp(target) or 1)
        within = np.bincount(bands, target**2) - np.bincount(bands, target) ** 2 / sizes
        total = target @ target
    left_out = np.where(sizes > 1, within * (sizes / np.maximum(sizes - 1, 1)) ** 2, total / rows)
    return float(1 - left_out.sum() / total) if total else 0.0


def _sure_sign(bands: Ints, lesson: Lesson, position: int) -> list[int]:
    """Rows of one value that all have the rarer outcome, and hold a good part of it."""
    if lesson.classes != 2:
        return []
    is_rare = lesson.target == (lesson.target.mean() < 0.5)
    sizes, events = np.bincount(bands), np.bincount(bands, is_rare)
    by_chance = events * math.log(max(is_rare.mean(), 1e-9))
    sure = (events >= 0.99 * sizes) & (events >= 0.1 * is_rare.sum()) & (by_chance < -25)
    for band in np.flatnonzero(sure):
        rows = np.flatnonzero(bands == band)
        if len(np.unique(lesson.table.values[rows, position])) == 1:
            return list(rows.tolist())
    return []
