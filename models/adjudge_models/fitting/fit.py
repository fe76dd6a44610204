"""Fits a predictor, and says what it predicts for rows that had no say in it."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from adjudge_models.arrays import Flags, Floats, Ints
from adjudge_models.encoders.fitting import fit_encoder
from adjudge_models.encoders.lesson import Lesson
from adjudge_models.encoders.steps import Encoder
from adjudge_models.errors import InputError
from adjudge_models.evaluation.calibration import Calibration, calibrate
from adjudge_models.evaluation.splits import Plan
from adjudge_models.fitting.auto import Auto
from adjudge_models.fitting.candidates import AsGiven, Path, Trial
from adjudge_models.fitting.fan_out import fan_out
from adjudge_models.fitting.predictor import Member, Predictor
from adjudge_models.learners.base import Learner, Model
from adjudge_models.numerics.run import Run

_LEAST_SHARE = 0.05


@dataclass(frozen=True)
class HeldOut:
    """Calibrated margins for some rows of a lesson."""

    rows: Ints
    margins: Floats


@dataclass(frozen=True)
class Fitted:
    predictor: Predictor
    reported: HeldOut
    """Rows that had no say in the fit, the stopping point, the blend or the calibration."""
    tuning: HeldOut
    """Rows that the models did not see, for setting a policy's thresholds."""
    tried: list[dict[str, Any]]


@dataclass(frozen=True)
class _Choice:
    """A step on each path, and how to blend them."""

    steps: list[int]
    calibration: Calibration

    def margins(self, paths: list[Path], among: Ints | Flags) -> Floats:
        return self.calibration.apply(_margins_at(paths, self.steps, among))


def fit_predictor(lesson: Lesson, algorithm: Learner | Auto, plan: Plan, run: Run) -> Fitted:
    # Threads work on whole fits; BLAS's own would fight them and make sums depend on their number.
    with threadpool_limits(1):
        tracing = 0.8 if plan.refits else 1.0
        paths = _trace(lesson, algorithm, plan, run.part(0, tracing))
        choice = _choose(paths, plan.tunes)
        predictor = _assemble(paths, choice, run.part(tracing, 1))
        reported = _cross_fit(paths, plan)
    tuning = HeldOut(plan.rows[plan.tunes], choice.margins(paths, plan.tunes))
    return Fitted(predictor, reported, tuning, _describe(paths, choice))


def _trace(lesson: Lesson, algorithm: Learner | Auto, plan: Plan, run: Run) -> list[Path]:
    if isinstance(algorithm, Auto):
        # The rest of the budget is for the last fit, on all rows.
        trial = Trial(lesson, plan, time.monotonic() + 0.7 * (algorithm.seconds or np.inf))
        candidates = algorithm.candidates(lesson)
    else:
        trial, candidates = Trial(lesson, plan), [AsGiven(algorithm)]
    paths = fan_out(lambda index, run: candidates[index].trace(trial, run), len(candidates), run)
    if sound := [path for path in paths if np.isfinite(path.totals).all()]:
        return sound
    message = "The fit diverged. Lower the learning rate, or rescale very large numbers."
    raise InputError.at("algorithm", message)


def _choose(paths: list[Path], among: Flags) -> _Choice:
    trial = paths[0].trial
    steps = [int(np.argmin([losses @ among for losses in path.losses])) for path in paths]
    margins = _margins_at(paths, steps, among)
    answers = trial.target[among], trial.weights[among], trial.lesson.classes
    blend = calibrate(margins, *answers)
    # A member with a sliver of the blend costs serving time and adds nothing.
    kept = blend.slopes >= _LEAST_SHARE * blend.slopes.sum()
    if kept.all():
        return _Choice(steps, blend)
    blend, slopes = calibrate(margins[kept], *answers), np.zeros(len(paths))
    slopes[kept] = blend.slopes
    return _Choice(steps, Calibration(slopes, blend.shifts))


def _cross_fit(paths: list[Path], plan: Plan) -> HeldOut:
    rows, margins = plan.rows, []
    for group in plan.reports:
        others = plan.tunes & ~np.isin(rows, rows[group])
        margins.append(_choose(paths, others).margins(paths, group))
    reported = rows[np.concatenate(plan.reports)]
    order = np.argsort(reported)
    return HeldOut(reported[order], np.concatenate(margins)[order])


def _assemble(paths: list[Path], choice: _Choice, run: Run) -> Predictor:
    trial, slopes = paths[0].trial, choice.calibration.slopes
    chosen = np.flatnonzero(slopes).tolist() or [0]
    styles = sorted({paths[index].style for index in chosen})
    encoded = {s: fit_encoder(trial.lesson, s, run.seed) for s in styles if trial.plan.refits}

    def final_fit(position: int, run: Run) -> tuple[Encoder, Model]:
        path, step = paths[chosen[position]], choice.steps[chosen[position]]
        if trial.plan.refits or path.first_fit is None:
            encoder, examples = encoded[path.style]
            return encoder, path.learners[step].fit(examples, run)
        return path.first_fit(step)

    encoders, members = {}, []
    for index, (encoder, model) in zip(chosen, fan_out(final_fit, len(chosen), run), strict=True):
        path = paths[index]
        encoders[path.style] = encoder
        algorithm = path.learners[choice.steps[index]].model_dump(mode="json")
        members.append(Member(algorithm, styles.index(path.style), model, float(slopes[index])))
    return Predictor([encoders[style] for style in styles], members, choice.calibration.shifts)


def _describe(paths: list[Path], choice: _Choice) -> list[dict[str, Any]]:
    trial = paths[0].trial
    weight = float(trial.weights @ trial.plan.tunes) or 1.0
    return [
        {
            "algorithm": path.learners[step].model_dump(mode="json"),
            "loss": path.totals[step] / weight,
            "weight": float(slope),
            "seconds": round(path.seconds, 3),
        }
        for path, step, slope in zip(paths, choice.steps, choice.calibration.slopes, strict=True)
    ]


def _margins_at(paths: list[Path], steps: list[int], among: Ints | Flags) -> Floats:
    return np.stack([path.margins[step][among] for path, step in zip(paths, steps, strict=True)])
