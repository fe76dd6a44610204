"""Segmentation: groups of similar records, found with no target."""

from dataclasses import asdict, field, replace
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from adjudge_models.arrays import Floats, Ints
from adjudge_models.columns.cells import Sheet
from adjudge_models.columns.profile import ColumnProfile, Profile
from adjudge_models.columns.reading import Reading
from adjudge_models.columns.schema import Schema
from adjudge_models.columns.spelling import fold
from adjudge_models.columns.table import Table
from adjudge_models.columns.text import words_in
from adjudge_models.encoders.lesson import Lesson
from adjudge_models.encoders.steps import Encoder
from adjudge_models.encoders.taming import fit_tamed_encoder
from adjudge_models.errors import InputError
from adjudge_models.evaluation.drift import Baseline
from adjudge_models.evaluation.fingerprints import Fingerprints, hash_rows
from adjudge_models.evaluation.keywords import WordIndex, add_keywords, keywords_of
from adjudge_models.evaluation.profiles import profile_segments
from adjudge_models.evaluation.report import Findings
from adjudge_models.evaluation.segments import measure_rows, summarise
from adjudge_models.evaluation.splits import Judging
from adjudge_models.fitting import segmenting
from adjudge_models.fitting.auto import Auto
from adjudge_models.learners.base import Terms
from adjudge_models.learners.prototype_model import Placed, Prototypes, Segmenter
from adjudge_models.learners.som import Som
from adjudge_models.numerics.run import Run
from adjudge_models.plain import stored
from adjudge_models.tasks.algorithms import Algorithm
from adjudge_models.tasks.base import Answer, Explain, Judge, Outcome, Recipe
from adjudge_models.tasks.prepared import sampling_weights, weights_of
from adjudge_models.tasks.roles import Roles, TrainingTable, assign_roles, column_settings
from adjudge_models.tasks.supervised import FEWEST_ROWS
from adjudge_models.tasks.targets import read_column_of
from adjudge_models.tasks.tracking import SegmentTracker

_MOST_JUDGED = 20_000
_WEAK_SILHOUETTE = 0.25
_UNSTABLE = 0.6


@stored("segmentation")
class SegmentJudge(Judge):
    encoder: Encoder
    model: Prototypes
    algorithm: str
    profiles: list[dict[str, Any]]
    audit: list[str]
    weight: str | None
    words: list[WordIndex] = field(default_factory=list)
    """For each text column, the words of each cell."""

    @property
    def tracker(self) -> SegmentTracker:
        return SegmentTracker()

    def answer(self, reading: Reading, explain: Explain) -> list[Answer]:
        placed = self.model.place(self.encoder.transform(reading.table))
        found = placed.segments + 1, placed.distances, self.model.positions[placed.units]
        answers = [
            {"segment": segment, "distance": distance, "position": position}
            for segment, distance, position in zip(*(f.tolist() for f in found), strict=True)
        ]
        if explain == "all":
            names = [column.name for column in reading.table.columns]
            for answer, parts in zip(answers, self._parts(placed, len(names)), strict=True):
                profile = self.profiles[answer["segment"] - 1]
                answer["baseline"] = 0.0
                answer["contributions"] = dict(zip(names, parts.tolist(), strict=True))
                answer["evidence"] = {key: profile[key] for key in ("description", "share")}
        return answers

    def evaluate(
        self, table: Table, sheet: Sheet, schema: Schema, judging: Judging
    ) -> dict[str, Any]:
        weights = weights_of(sheet, np.arange(len(table)), schema, self.weight)
        placed = self.model.place(self.encoder.transform(table))
        findings = summarise(measure_rows(self.model, placed, weights), weights, judging.level)
        present = set(map(fold, sheet.columns))
        columns = [schema.by_name[name] for name in self.audit if fold(name) in present]
        audited = [read_column_of(sheet, column, "audit") for column in columns]
        profiles = profile_segments(table, audited, placed.segments, self.model.count, weights)
        add_keywords(
            profiles, _index(self.encoder, table, placed.segments, self.model.count, weights)
        )
        return {**findings.report(len(table)), "segments": profiles}

    def summary(self) -> dict[str, Any]:
        learned = self.model.summary(Terms(self.encoder.features, self.encoder.names, []))
        if self.words:
            learned["cells"] = [
                self.cell(int(unit)) for unit in np.flatnonzero(self.words[0].sizes)
            ]
        return {"algorithm": self.algorithm, "segments": self.profiles, **learned}

    def cell(self, unit: int) -> dict[str, Any]:
        return {
            "position": self.model.positions[unit].tolist(),
            "segment": int(self.model.segments[unit]) + 1,
            "documents": float(self.words[0].sizes[unit]),
            "keywords": keywords_of(self.words, unit),
        }

    def _parts(self, placed: Placed, columns: int) -> Floats:
        """The distance, shared among the columns as its square is."""
        gaps, dense = placed.points - self.model.units[placed.units], len(self.encoder.steps)
        squares = np.zeros((len(gaps), columns))
        for feature, column in enumerate(self.encoder.columns[:dense, 0]):
            squares[:, column] += gaps[:, feature] ** 2
        for column, form in self._sparse_forms.items():
            squares[:, column] += [gap @ form @ gap for gap in gaps[:, dense:].copy()]
        parts: Floats = squares / np.where(placed.distances, placed.distances, 1)[:, None]
        return parts

    @cached_property
    def _sparse_forms(self) -> dict[int, Floats]:
        """For each column in the sparse block, the quadratic form of its share of a square."""
        if (basis := self.model.basis) is None:
            return {}
        owners = self.encoder.columns[len(self.encoder.steps) :, 0]
        return {c: basis[owners == c].T @ basis[owners == c] for c in np.unique(owners).tolist()}


class Segmentation(Recipe, frozen=True):
    """Find groups of similar records."""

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
        roles, learner = self._roles(source.profiles, sheet.rows), self._learner()
        table, weight = source.table(roles.scored), roles.named.get("weight")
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
        segments, words = (
            placed.segments,
            _index(encoder, table, placed.units, len(model.units), weights),
        )
        audited = [source.table([name]) for name in roles.audit]
        profiles = profile_segments(table, audited, segments, model.count, weights)
        add_keywords(profiles, _index(encoder, table, segments, model.count, weights))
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
        if self.weight and kinds[name := roles.named["weight"]] != "number":
            raise InputError.at("weight", f"'{name}' must hold numbers.")
        for name, given in roles.settings.items():
            if given.direction or given.encoding in ("target_mean", "woe"):
                setting = f"columns.{name}.{'monotone' if given.direction else 'encoding'}"
                raise InputError.at(setting, "This needs a target, and a segmentation has none.")
        for name in sorted(self.require.keys() - set(self.measures)):
            raise InputError.at(f"require.{name}", f"The measures are {', '.join(self.measures)}.")
        return self._without_dates(roles, [name for name in roles.scored if kinds[name] == "date"])

    def _without_dates(self, roles: Roles, dates: list[str]) -> Roles:
        """Unless it is listed, a date would only part the rows by weekday or month."""
        if self.features or len(dates) == len(roles.scored):
            return roles
        scored = [name for name in roles.scored if name not in dates]
        return replace(roles, scored=scored, left_out=roles.left_out | dict.fromkeys(dates, "date"))


def search_map(judge: Judge, query: str, limit: int) -> dict[str, Any]:
    """The cells whose documents most often hold the query's words."""
    if not isinstance(judge, SegmentJudge) or not judge.words:
        raise InputError.at("version", "This is no document map. Train a segmentation on text.")
    if not (asked := words_in(query).split()):
        raise InputError.at("q", "The query is empty of words.")
    shares, known = zip(*(index.match(query) for index in judge.words), strict=True)
    scores = np.max(shares, axis=0)
    best = np.lexsort((-judge.words[0].sizes, -scores))[:limit].tolist()
    return {
        "cells": [judge.cell(at) | {"score": float(scores[at])} for at in best if scores[at]],
        "unknown_words": sorted(set(asked).difference(*known)),
    }


def _index(
    encoder: Encoder, table: Table, groups: Ints, count: int, weights: Floats
) -> list[WordIndex]:
    return [WordIndex.of(own, table, groups, count, weights) for _, own in encoder.vocabularies]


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
