"""Chooses the number of segments, and judges them on rows that they were not fitted on."""

from dataclasses import dataclass

import numpy as np

from adjudge_models.arrays import Floats
from adjudge_models.encoders.lesson import Lesson
from adjudge_models.encoders.taming import fit_tamed_encoder
from adjudge_models.evaluation.fingerprints import hash_rows
from adjudge_models.evaluation.segments import adjusted_rand, measure_rows, silhouettes
from adjudge_models.evaluation.splits import Split, Splitter
from adjudge_models.learners.shared.prototype_model import Segmenter
from adjudge_models.numerics.run import Run

SMALLEST_SHARE = 0.02
_ROWS_TO_CHOOSE = 6_000
_ROWS_FOR_SILHOUETTE = 500
_HALVINGS = 3
_FOLDS = 5
_REPEATABLE = 0.995
_NEAR_TIE = 0.85


@dataclass(frozen=True)
class CountTrial:
    """How one number of segments fared, when fitted on halves of the rows."""

    segments: int
    silhouette: float
    stability: float
    smallest_share: float

    @property
    def merit(self) -> tuple[bool, float]:
        return self.smallest_share >= SMALLEST_SHARE, self.silhouette * max(self.stability, 0)


def try_counts(lesson: Lesson, learner: Segmenter, run: Run) -> list[CountTrial]:
    return _on_halves(lesson.sample(_ROWS_TO_CHOOSE, run.seed), learner, learner.choices, run)


def choose_count(trials: list[CountTrial]) -> int:
    """A silhouette favours joining two groups that lie close, so a near tie goes to the finer."""
    best = max(trials, key=lambda trial: trial.merit)
    as_good = [
        trial.segments
        for trial in trials
        if trial.smallest_share >= SMALLEST_SHARE
        and trial.stability >= _REPEATABLE
        and trial.silhouette >= _NEAR_TIE * best.silhouette
    ]
    return max([best.segments, *as_good])


def stability(lesson: Lesson, learner: Segmenter, count: int, run: Run) -> float:
    """On other halves than those that chose the count, whose luck would flatter it."""
    fresh = Run(run.seed + _HALVINGS, run.threads, run.progress)
    return _on_halves(lesson, learner, [count], fresh)[0].stability


def held_out(
    lesson: Lesson, learner: Segmenter, count: int, run: Run
) -> tuple[dict[str, Floats], Floats]:
    """Each row's part in the measures, from the folds without it; and the rows' weights."""
    splits, parts = _folds(lesson, _FOLDS, run.seed), []
    for index, split in enumerate(splits):
        encoder, examples = fit_tamed_encoder(lesson.take(split.train), run.seed)
        part = run.part(index / len(splits), (index + 1) / len(splits))
        (model,), test = learner.fit_each(examples, [count], part), lesson.take(split.test)
        parts.append(measure_rows(model, model.place(encoder.transform(test.table)), test.weights))
    joined = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return joined, lesson.weights[np.concatenate([split.test for split in splits])]


def _on_halves(lesson: Lesson, learner: Segmenter, counts: list[int], run: Run) -> list[CountTrial]:
    """Halves share no row, so what their segments agree on is in the population."""
    widths, agreements, smallest, steps = [], [], [], 2 * _HALVINGS
    for halving in range(_HALVINGS):
        groupings = []
        for half, split in enumerate(_folds(lesson, 2, run.seed + halving)):
            encoder, examples = fit_tamed_encoder(lesson.take(split.train), run.seed)
            step, design = 2 * halving + half, encoder.transform(lesson.table)
            models = learner.fit_each(examples, counts, run.part(step / steps, (step + 1) / steps))
            placed = [model.place(design) for model in models]
            rows = np.random.default_rng(run.seed).permutation(split.test)[:_ROWS_FOR_SILHOUETTE]
            weights = lesson.weights[rows]
            found = silhouettes(placed[0].points[rows], [p.segments[rows] for p in placed], weights)
            widths.append(np.nan_to_num(found) @ weights / weights.sum())
            sizes = [
                np.bincount(p.segments, lesson.weights, count)
                for p, count in zip(placed, counts, strict=True)
            ]
            smallest.append([size.min() / size.sum() for size in sizes])
            groupings.append([p.segments for p in placed])
        agreements.append(list(map(adjusted_rand, *groupings)))
    means = (np.mean(values, axis=0).tolist() for values in (widths, agreements, smallest))
    return list(map(CountTrial, counts, *means))


def _folds(lesson: Lesson, count: int, seed: int) -> list[Split]:
    """Copies of a row stay together, where they are a minority and so likely to be repeats."""
    hashes = hash_rows(lesson.table.values)
    copies = hashes if len(np.unique(hashes)) >= max(count, len(lesson) / 3) else None
    return Splitter(lesson.target, 0, seed, copies=copies).folds(count)
