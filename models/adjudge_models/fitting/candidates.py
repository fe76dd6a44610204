"""Candidates for a predictor, each followed over the splits of a plan."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from adjudge_models.arrays import Floats
from adjudge_models.encoders.fitting import Style, fit_encoder
from adjudge_models.encoders.lesson import Lesson
from adjudge_models.encoders.steps import Encoder
from adjudge_models.evaluation.splits import Plan, Split
from adjudge_models.fitting.fan_out import fan_out
from adjudge_models.learners.base import Learner, Model
from adjudge_models.learners.boosting import Boosting
from adjudge_models.learners.linear_model import LinearModel
from adjudge_models.learners.logistic import Logistic
from adjudge_models.numerics.design import Examples
from adjudge_models.numerics.linear import fit_weights
from adjudge_models.numerics.losses import row_losses
from adjudge_models.numerics.run import Run


@dataclass(frozen=True)
class Fold:
    encoder: Encoder
    train: Examples
    test: Examples

    @classmethod
    def of(cls, lesson: Lesson, split: Split, style: Style, seed: int) -> "Fold":
        encoder, train = fit_encoder(lesson.take(split.train), style, seed)
        held = lesson.take(split.test)
        design = encoder.transform(held.table)
        return cls(
            encoder, train, replace(train, design=design, target=held.target, weights=held.weights)
        )


@dataclass(frozen=True)
class Trial:
    """One lesson under one plan."""

    lesson: Lesson
    plan: Plan
    deadline: float = np.inf

    @cached_property
    def target(self) -> Floats:
        return self.lesson.target[self.plan.rows]

    @cached_property
    def weights(self) -> Floats:
        return self.lesson.weights[self.plan.rows]

    def folds(self, style: Style, seed: int) -> list[Fold]:
        return [Fold.of(self.lesson, split, style, seed) for split in self.plan.splits]


@dataclass
class Path:
    """Held-out margins at each step of a setting, such as the number of trees."""

    trial: Trial
    style: Style
    learners: list[Learner] = field(default_factory=list)
    margins: list[Floats] = field(default_factory=list)
    losses: list[Floats] = field(default_factory=list)
    totals: list[float] = field(default_factory=list)
    first_fit: Callable[[int], tuple[Encoder, Model]] | None = None
    """The first split's encoder, and its model at a step."""
    seconds: float = 0.0

    def add(self, learner: Learner, margins: list[Floats]) -> None:
        trial, joined = self.trial, np.concatenate(margins)
        losses = row_losses(joined, trial.target, trial.lesson.classes) * trial.weights
        self.learners.append(learner)
        self.margins.append(joined)
        self.losses.append(losses)
        self.totals.append(float(losses @ trial.plan.tunes))

    @property
    def steps_since_best(self) -> int:
        return len(self.totals) - 1 - int(np.argmin(self.totals))

    @property
    def is_late(self) -> bool:
        return time.monotonic() > self.trial.deadline


class Candidate(ABC):
    def trace(self, trial: Trial, run: Run) -> Path:
        started = time.monotonic()
        path = self._trace(trial, run)
        path.seconds = time.monotonic() - started
        return path

    @abstractmethod
    def _trace(self, trial: Trial, run: Run) -> Path: ...


@dataclass(frozen=True)
class AsGiven(Candidate):
    """A learner with the user's settings: a path of one step."""

    learner: Learner

    def _trace(self, trial: Trial, run: Run) -> Path:
        splits, style = trial.plan.splits, self.learner.capabilities.encoding

        def fit(index: int, run: Run) -> tuple[Floats, tuple[Encoder, Model] | None]:
            fold = Fold.of(trial.lesson, splits[index], style, run.seed)
            model = self.learner.fit(fold.train, run)
            return model.margins(fold.test.design), None if index else (fold.encoder, model)

        margins, fits = zip(*fan_out(fit, len(splits), run), strict=True)
        path = Path(trial, style, first_fit=lambda _: fits[0])
        path.add(self.learner, list(margins))
        return path


@dataclass(frozen=True)
class Penalties(Candidate):
    """A linear model under ever lighter penalties, each fit starting from the last."""

    style: Style

    def _trace(self, trial: Trial, run: Run) -> Path:
        folds = trial.folds(self.style, run.seed)
        fits: list[list[Floats | None]] = [[None] * len(folds)]
        path = Path(trial, self.style)
        for step, l2 in enumerate(penalties := 300 / 3.0 ** np.arange(9)):
            starts = zip(folds, fits[-1], strict=True)
            weights = [fit_weights(fold.train, l2, start=start).point for fold, start in starts]
            models = [LinearModel.of(w, f.train) for w, f in zip(weights, folds, strict=True)]
            fits.append(list(weights))
            margins = [m.margins(f.test.design) for m, f in zip(models, folds, strict=True)]
            path.add(Logistic(l2=l2), margins)
            run.progress((step + 1) / len(penalties))
            if path.steps_since_best or path.is_late:
                break
        first = [LinearModel.of(w[0], folds[0].train) for w in fits if w[0] is not None]
        encoder = folds[0].encoder
        path.first_fit = lambda step: (encoder, first[step])
        return path


@dataclass(frozen=True)
class Rounds(Candidate):
    """Boosting, with every split growing in step until their pooled loss stops falling."""

    learner: Boosting
    style: Style = "native"

    def _trace(self, trial: Trial, run: Run) -> Path:
        folds = trial.folds(self.style, run.seed)
        boosters = [self.learner.start(fold.train, fold.test, run) for fold in folds]
        encoder, first = folds[0].encoder, boosters[0]
        counts: list[int] = []
        path = Path(trial, self.style, first_fit=lambda step: (encoder, first.model(counts[step])))
        del folds
        while first.tree_count < self.learner.trees:
            more = min(max(10, first.tree_count // 8), self.learner.trees - first.tree_count)
            for booster in boosters:
                booster.grow(more)
            counts.append(first.tree_count)
            stopped = self.learner.model_copy(update={"trees": counts[-1], "early_stopping": False})
            path.add(stopped, [booster.validation_margins for booster in boosters])
            run.progress(first.tree_count / self.learner.trees)
            if path.steps_since_best >= 3 or path.is_late:
                break
        return path
