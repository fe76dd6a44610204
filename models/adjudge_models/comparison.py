"""Recipes and fitted versions, measured on the same folds of one table."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import Field

from adjudge_models.columns.cells import Sheet
from adjudge_models.columns.profile import Profile
from adjudge_models.columns.spelling import fold, label_key, spell
from adjudge_models.errors import InputError, Notice, notice
from adjudge_models.evaluation.paired import paired_t_test
from adjudge_models.evaluation.splits import Split
from adjudge_models.numerics.run import Run
from adjudge_models.pipeline import Pipeline
from adjudge_models.plain import Spec
from adjudge_models.tasks.base import LOWER_IS_BETTER, Recipe, unmet
from adjudge_models.tasks.supervised import Supervised

MOST_ENTRANTS = 20
Metrics = dict[str, float | None]


@dataclass(frozen=True)
class Entrant:
    name: str
    recipe: Recipe
    fitted: Pipeline | None = None
    """With it the entrant is measured as it stands; without, it is fitted anew in each fold."""


class Comparison(Spec, frozen=True):
    metric: str | None = Field(default=None, description="By default log_loss, or rmse.")
    folds: int = Field(default=5, ge=2, le=100)
    level: float = Field(default=0.95, gt=0, lt=1)
    require: dict[str, float] = Field(default={}, description="Figures that the best must reach.")

    def check(self, recipes: list[Recipe], profile: Profile) -> None:
        first, *others = self._supervised(recipes)
        for recipe in (first, *others):
            recipe.check(profile)
            if _question(recipe) != _question(first):
                raise InputError.at("recipes", "All must predict the same target and event.")
        for name in [*self.require, *filter(None, [self.metric])]:
            if not all(name in recipe.measures for recipe in (first, *others)):
                raise InputError.at(name, f"The measures are {', '.join(first.measures)}.")

    def run(self, sheet: Sheet, entrants: list[Entrant], run: Run | None = None) -> dict[str, Any]:
        """The folds follow the first entrant's `time`, `group` and `seed`."""
        recipes = self._supervised([entrant.recipe for entrant in entrants])
        run = run or Run()
        rows, splits = recipes[0].shared_folds(sheet, self.folds)
        metric = self.metric or ("rmse" if "rmse" in recipes[0].measures else "log_loss")
        results, warnings = [], []
        for index, (entrant, recipe) in enumerate(zip(entrants, recipes, strict=True)):
            if entrant.fitted:
                labelled = entrant.fitted.extend(sheet).take(rows)
                by_fold, found = _as_it_stands(entrant.name, entrant.fitted, labelled, splits)
                warnings += found
            else:
                part = run.part(index / len(entrants), (index + 1) / len(entrants))
                by_fold = recipe.cross_validate(sheet, splits, part)
            results.append(self._describe(entrant, by_fold, metric))
        scores = np.array([result["folds"] for result in results], np.float64)
        scores = scores[:, ~np.isnan(scores).any(axis=0)]
        if scores.shape[1] < 2:
            message = f"{metric} exists in under two folds. Use fewer folds, or another metric."
            raise InputError.at("metric", message)
        merits = scores.mean(axis=1) * (-1 if metric in LOWER_IS_BETTER else 1)
        ranked = np.argsort(-merits, kind="stable").tolist()
        pairs = []
        for better, worse in itertools.combinations(ranked, 2):
            test = paired_t_test(scores[better], scores[worse], self.level)
            names = {"first": entrants[better].name, "second": entrants[worse].name}
            pairs.append({**names, **test, "significant": test["p_value"] < 1 - self.level})
        return {
            "rows": len(rows),
            "metric": metric,
            "best": next((entrants[i].name for i in ranked if not results[i]["unmet"]), None),
            "entrants": results,
            "pairs": pairs,
            "warnings": warnings,
        }

    def _describe(self, entrant: Entrant, by_fold: list[Metrics], metric: str) -> dict[str, Any]:
        means: Metrics = {}
        for name in by_fold[0]:
            values = [value for metrics in by_fold if (value := metrics.get(name)) is not None]
            means[name] = float(np.mean(values)) if values else None
        return {
            "name": entrant.name,
            "refitted": entrant.fitted is None,
            "metrics": means,
            "folds": [metrics.get(metric) for metrics in by_fold],
            "unmet": unmet(entrant.recipe.require | self.require, means),
        }

    @staticmethod
    def _supervised(recipes: list[Recipe]) -> list[Supervised]:
        if not 2 <= len(recipes) <= MOST_ENTRANTS:
            raise InputError.at(
                "recipes", f"Give 2 to {MOST_ENTRANTS} recipes and versions in all."
            )
        supervised = [recipe for recipe in recipes if isinstance(recipe, Supervised)]
        if len(supervised) < len(recipes):
            raise InputError.at("recipes", "Only tasks with one target for each row compare.")
        return supervised


def _question(recipe: Supervised) -> tuple[str, str, str]:
    event = getattr(recipe, "event", None)
    return (
        fold(str(recipe.target)),
        recipe.target_type,
        "" if event is None else label_key(spell(event)),
    )


def _as_it_stands(
    name: str, pipeline: Pipeline, sheet: Sheet, splits: list[Split]
) -> tuple[list[Metrics], list[Notice]]:
    evaluations = [pipeline.evaluate(sheet.take(split.test)) for split in splits]
    by_fold = [evaluation["metrics"] for evaluation in evaluations]
    if not any(w["code"] == "training_data" for e in evaluations for w in e["warnings"]):
        return by_fold, []
    message = f"{name} was trained on some of these rows, which flatters it. Compare its recipe."
    return by_fold, [notice("training_data", message)]
