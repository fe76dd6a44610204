"""Segmentation: groups of similar records, found with no target."""

from dataclasses import asdict, replace
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from adjudge_models.columns.cells import Sheet
from adjudge_models.columns.profile import ColumnProfile, Profile
from adjudge_models.encoders.lesson import Lesson
from adjudge_models.encoders.taming import fit_tamed_encoder
from adjudge_models.errors import InputError
from adjudge_models.evaluation.drift import Baseline
from adjudge_models.evaluation.fingerprints import Fingerprints, hash_rows
from adjudge_models.evaluation.keywords import add_keywords
from adjudge_models.evaluation.profiles import profile_segments
from adjudge_models.evaluation.report import Findings
from adjudge_models.evaluation.segments import summarise
from adjudge_models.evaluation.splits import Judging
from adjudge_models.fitting import segmenting
from adjudge_models.fitting.auto import Auto
from adjudge_models.learners.base import Goal
from adjudge_models.learners.shared.prototype_model import Segmenter
from adjudge_models.learners.som import Som
from adjudge_models.numerics.run import Run
from adjudge_models.tasks.algorithms import Algorithm
from adjudge_models.tasks.base import Outcome, Recipe
from adjudge_models.tasks.prepared import sampling_weights
from adjudge_models.tasks.roles import Roles, assign_roles, column_settings
from adjudge_models.tasks.segmentation.judge import SegmentJudge, word_indexes
from adjudge_models.tasks.supervised import FEWEST_ROWS
from adjudge_models.tasks.training_table import TrainingTable

_MOST_JUDGED = 20_000
_WEAK_SILHOUETTE = 0.25
_UNSTABLE = 0.6


class Segmentation(Recipe, frozen=True):
    """Find groups of similar records."""

    goals: ClassVar[frozenset[Goal]] = frozenset({"segments"})
    measures: ClassVar[tuple[str, ...]] = (
        *("silhouette", "stability", "explained_variance"),
        *("quantisation_error", "topographic_error"),
    )
    task: Literal["segmentation"] = "segmentation"
    algorithm: Algorithm = Auto()
    audit: list[str] = Field(
        default=[], description="Columns that the profiles show, but that shape no segment."
    )
    weight: str | None = Field(default=None, description="A sampling weight.")

    def check(self, profile: Profile) -> None:
        self._roles(profile.columns, profile.rows)

    def fit(self, sheet: Sheet, run: Run) -> Outcome:
        source = TrainingTable.read(sheet, column_settings(self, list(sheet.columns)))
        roles = self._roles(source.profiles, sheet.rows)
        learner = self._learner()
        table = source.table(roles.scored)
        weight = roles.named.get("weight")
        weights = sampling_weights(source.typed[weight].values if weight else None, sheet.rows)
        lesson = Lesson(table, np.zeros(sheet.rows), weights, 0, roles.settings, text="words")
        lesson = lesson if weights.all() else lesson.take(np.flatnonzero(weights))
        self._check_rows(len(lesson))

        count, tried = learner.choices[0], []
        if learner.choices[1:]:
            tried = segmenting.try_counts(lesson, learner, run.part(0, 0.4))
            count = segmenting.choose_count(tried)
        encoder, examples = fit_tamed_encoder(lesson, run.seed)
        (model,) = learner.fit_each(examples, [count], run.part(0.4, 0.6))
        placed = model.place(encoder.transform(table))
        segments = placed.segments
        words = word_indexes(encoder, table, placed.units, len(model.units), weights)
        audited = [source.table([name]) for name in roles.audit]
        profiles = profile_segments(table, audited, segments, model.count, weights)
        add_keywords(profiles, word_indexes(encoder, table, segments, model.count, weights))
        judge = SegmentJudge(encoder, model, learner.name, profiles, roles.audit, weight, words)

        judged = lesson.sample(_MOST_JUDGED, run.seed)
        parts = segmenting.held_out(judged, learner, count, run.part(0.6, 0.8))
        findings = summarise(*parts, Judging().level)
        findings.add("stability", segmenting.stability(judged, learner, count, run.part(0.8, 1)))
        findings.warnings[:0] = source.notices(roles)
        _add_cautions(findings, judge, count)
        report = {
            **findings.report(len(judged)),
            **judge.summary(),
            "validation": {"method": "kfold", "training_rows": len(lesson)},
            "features": roles.scored,
            "left_out": roles.left_out,
            "tried": [asdict(trial) for trial in tried],
        }
        seen = Fingerprints.of(table.values, hash_rows(table.values))
        scores = np.arange(len(table), dtype=np.int64), (segments + 1).astype(np.float64)
        baseline = Baseline.of(table, weights, [scores])
        return Outcome(source.schema(roles), judge, report, seen, baseline)

    def _learner(self) -> Segmenter:
        if isinstance(self.algorithm, Auto):
            return Som()
        if not isinstance(self.algorithm, Segmenter):
            message = f"'{self.algorithm.name}' needs a target; try 'auto', 'som' or 'competitive'."
            raise InputError.at("algorithm", message)
        return self.algorithm

    def _check_rows(self, rows: int) -> None:
        if rows < (fewest := max(FEWEST_ROWS, 2 * self._learner().choices[0])):
            field = "algorithm.segments" if fewest > FEWEST_ROWS else "dataset"
            raise InputError.at(field, f"This needs {fewest} rows or more, and there are {rows}.")

    def _roles(self, columns: list[ColumnProfile], rows: int) -> Roles:
        self._check_rows(rows)
        roles = assign_roles(self, columns, {"weight": self.weight}, self.audit)
        kinds = {column.name: column.type for column in columns}
        kinds |= {name: given.type for name, given in roles.settings.items() if given.type}
        weight = roles.named.get("weight")
        if weight and kinds[weight] != "number":
            raise InputError.at("weight", f"'{weight}' must hold numbers.")
        for name, given in roles.settings.items():
            if given.direction or given.encoding in ("target_mean", "woe"):
                setting = f"columns.{name}.{'monotone' if given.direction else 'encoding'}"
                raise InputError.at(setting, "This needs a target, and a segmentation has none.")
        self._check_require()
        return self._without_dates(roles, [name for name in roles.scored if kinds[name] == "date"])

    def _without_dates(self, roles: Roles, dates: list[str]) -> Roles:
        """Unless it is listed, a date would only part the rows by weekday or month."""
        if self.features or len(dates) == len(roles.scored):
            return roles
        scored = [name for name in roles.scored if name not in dates]
        return replace(roles, scored=scored, left_out=roles.left_out | dict.fromkeys(dates, "date"))


def _add_cautions(findings: Findings, judge: SegmentJudge, wanted: int) -> None:
    for text in judge.model.cautions:
        findings.warn("fit_caution", text)
    if (found := judge.model.count) < wanted:
        findings.warn("fewer_segments", f"The rows part into only {found} of {wanted} segments.")
    if (findings.metrics["silhouette"] or 0) < _WEAK_SILHOUETTE:
        message = "The segments overlap: they are convenient cuts, more than natural groups."
        findings.warn("weak_segments", message)
    if (findings.metrics["stability"] or 0) < _UNSTABLE:
        message = "Other rows would give other segments. Try fewer segments, or fewer columns."
        findings.warn("unstable_segments", message)
    if small := [p["segment"] for p in judge.profiles if p["share"] < segmenting.SMALLEST_SHARE]:
        share = f"{segmenting.SMALLEST_SHARE:.0%}"
        findings.warn("small_segments", f"Under {share} of the rows are in each of {small}.")
