"""Baskets: what is bought together, and what to suggest beside it."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np
from pydantic import Field

from adjudge_models.arrays import Array
from adjudge_models.baskets.measures import MEASURES, measure
from adjudge_models.baskets.purchases import Purchases
from adjudge_models.baskets.rules import MOST_RULES, AssociationRules, baskets_for, mine
from adjudge_models.columns.cells import Sheet, find_column
from adjudge_models.columns.column import LabelColumn
from adjudge_models.columns.profile import Profile
from adjudge_models.columns.schema import Schema
from adjudge_models.columns.spelling import fold, label_key, quoted, spell
from adjudge_models.columns.table import Table
from adjudge_models.errors import InputError, Notice, notice
from adjudge_models.evaluation.report import Findings
from adjudge_models.evaluation.splits import Judging
from adjudge_models.numerics.itemsets import ExplosionError
from adjudge_models.numerics.run import Run
from adjudge_models.plain import stored
from adjudge_models.tasks.base import Answer, Explain, Outcome, Recipe, RecordJudge

_MOST_ITEMS = 10_000
_MOST_HELD_OUT = 5_000
_MOST_NAMED = 10
_RULES_SHOWN = 20
_SHAPE = f'Send {{"items": [...]}}, a list of up to {_MOST_ITEMS:,} names or numbers.'


@stored("basket")
class BasketJudge(RecordJudge):
    basket: str
    item: LabelColumn
    rules: AssociationRules
    suggestions: int
    settled: dict[str, float]
    """The thresholds that the rules were mined with."""
    seen: Array

    @property
    def example(self) -> dict[str, Any]:
        items = self.rules.sides(0)[0]
        return {"items": [self.item.labels[item] for item in items]}

    def record_schema(self) -> dict[str, Any]:
        items = {"type": "array", "items": self.item.json_schema(), "maxItems": _MOST_ITEMS}
        return {"properties": {"items": items}, "required": ["items"]}

    def answer_records(self, records: Sequence[Any], explain: Explain) -> list[Answer]:
        return [self._answer(record, explain) for record in records]

    def evaluate(
        self, table: Table, sheet: Sheet, schema: Schema, judging: Judging
    ) -> dict[str, Any]:
        if judging.losses:
            raise InputError.at("losses", "Baskets have no labels to lose against.")
        purchases = Purchases.read(sheet, self.basket, self.item.name)
        known, labels = self.item.codes, purchases.column.labels
        # Each new item has a code of its own, which no rule can suggest.
        codes = np.array(
            [known.get(label_key(t), -1 - at) for at, t in enumerate(labels)], np.int64
        )
        judged = purchases.where(purchases.sizes > 1)
        findings = measure(self.rules, judged, codes, self.suggestions, judging.level, 0)
        _note_blanks(findings, purchases)
        # Where each file numbers its baskets from 1, a few are the same by chance.
        if (count := int(np.isin(judged.fingerprints(), self.seen).sum())) > len(judged) / 20:
            message = f"This version was trained on {count} of these {len(judged)} baskets"
            findings.warn("training_data", f"{message}, which flatters it.")
        return dict(findings.report(len(judged)))

    def summary(self) -> dict[str, Any]:
        strongest = np.argsort(-self.rules.lift, kind="stable")[:_RULES_SHOWN].tolist()
        return {
            **self.settled,
            "items": len(self.item.labels),
            "rule_count": len(self.rules),
            "top_rules": [self.rules.describe(rule, self.item.labels) for rule in strongest],
        }

    def learned_rules(self) -> list[dict[str, Any]]:
        return [self.rules.describe(rule, self.item.labels) for rule in range(len(self.rules))]

    def _answer(self, record: Any, explain: Explain) -> Answer:
        keys = {key: fold(str(key)) for key in record} if isinstance(record, Mapping) else {}
        given = [record[key] for key, folded in keys.items() if folded == "items"]
        if len(given) != 1 or not _is_list_of_items(given[0]):
            return {"errors": [{"field": "items", "message": _SHAPE}]}
        basket, warnings = self._read(given[0])
        others = [
            str(key) for key, name in keys.items() if name not in ("items", fold(self.basket))
        ]
        message = "The model does not know this key, and ignored it."
        warnings += [notice("unknown_field", message, key[:100]) for key in others[:_MOST_NAMED]]
        suggestions, rules, labels = [], self.rules, self.item.labels
        for item, rule in rules.suggest(basket, self.suggestions).items():
            figures = {"confidence": rules.confidence.item(rule), "lift": rules.lift.item(rule)}
            because = {"rule": rules.describe(rule, labels)} if explain == "all" else {}
            suggestions.append({"item": labels[item], **figures, **because})
        return {"suggestions": suggestions, "warnings": warnings}

    def _read(self, items: list[Any]) -> tuple[set[int], list[Notice]]:
        basket, unknown = set(), []
        for text in map(spell, items):
            if (code := self._exact.get(text)) is None:
                code = self.item.parse(text)
            if code >= 0:
                basket.add(int(code))
            else:
                unknown.append(text)
        return basket, [self._unknown(text) for text in sorted(set(unknown))[:_MOST_NAMED]]

    def _unknown(self, text: str) -> Notice:
        message = f"{quoted(text)} was in no training basket, and was ignored."
        if nearest := self.item.nearest(text):
            message += f" The nearest known item is {quoted(nearest)}."
        return notice("unseen_label", message, "items")

    @cached_property
    def _exact(self) -> dict[str, float]:
        return {label: code for code, label in enumerate(self.item.labels)}


class Basket(Recipe, frozen=True):
    """Find the items that are bought together."""

    task: Literal["basket"] = "basket"
    basket: str = Field(description="The column that says which basket a row belongs to.")
    item: str
    algorithm: Literal["auto"] = "auto"
    min_support: float | None = Field(
        default=None,
        gt=0,
        le=1,
        description="The least share of baskets that hold a rule. The default suits the table.",
    )
    min_confidence: float = Field(default=0.05, ge=0, le=1)
    max_length: int | None = Field(
        default=None,
        ge=2,
        le=20,
        description="The most items in a rule. By default 10 with `min_support`, and 4 without.",
    )
    suggestions: int = Field(default=5, ge=1, le=100, description="The most for one record.")

    def check(self, profile: Profile) -> None:
        self._names([column.name for column in profile.columns])

    def fit(self, sheet: Sheet, run: Run) -> Outcome:
        basket, item = self._names(list(sheet.columns))
        purchases = Purchases.read(sheet, basket, item)
        rules, support, longest = self._mine(purchases)
        if not len(rules):
            message = (
                f"No rule holds in {baskets_for(support, len(purchases)):,} of the "
                f"{len(purchases):,} baskets with a confidence of {self.min_confidence:g}. "
                "Lower min_support or min_confidence, or give more baskets."
            )
            raise InputError.at("min_support", message)
        run.progress(0.4)
        settled = {"min_support": support, "min_confidence": self.min_confidence}
        settled |= {"max_length": longest, "baskets": len(purchases)}
        seen = purchases.fingerprints()[purchases.sizes > 1]
        judge = BasketJudge(basket, purchases.column, rules, self.suggestions, settled, seen)
        findings, held_out = self._hold_out(purchases, run)
        _note_blanks(findings, purchases)
        validation = {"method": "holdout", "training_rows": len(purchases) - held_out}
        report = {**findings.report(held_out), **judge.summary(), "validation": validation}
        return Outcome(Schema.of([purchases.column], []), judge, report)

    def _mine(self, purchases: Purchases) -> tuple[AssociationRules, float, int]:
        """The rules, with their support and longest length. Defaults give way until they fit."""
        baskets = len(purchases)
        support = self.min_support or min(1, _enough_baskets(baskets) / baskets)
        longest = self.max_length or (10 if self.min_support else 4)
        while True:
            try:
                fewest = baskets_for(support, baskets)
                return mine(purchases, fewest, self.min_confidence, longest), support, longest
            except ExplosionError:
                can_shorten = longest > 2 and not self.max_length
                if self.min_support or (support == 1 and not can_shorten):
                    message = (
                        f"At a support of {support:g} ({fewest:,} of {baskets:,} baskets) the "
                        f"combinations explode; up to {MOST_RULES:,} itemsets and rules are kept. "
                        "Raise min_support or min_confidence, or lower max_length."
                    )
                    raise InputError.at("min_support", message) from None
                if can_shorten:
                    longest -= 1
                else:
                    support = min(1, 2 * support)

    def _hold_out(self, purchases: Purchases, run: Run) -> tuple[Findings, int]:
        """Measures rules that were mined without the baskets they are tried on."""
        order = np.random.default_rng(run.seed).permutation(len(purchases))
        is_held = order < min(len(purchases) // 5, _MOST_HELD_OUT)
        judged, findings = purchases.where(is_held & (purchases.sizes > 1)), Findings()
        if not len(judged):
            findings.undefined(list(MEASURES), "no held-out basket has two items")
            return findings, 0
        try:
            rules, *_ = self._mine(purchases.where(~is_held))
        except InputError:
            findings.undefined(list(MEASURES), "on fewer baskets this support gives too many rules")
            return findings, 0
        run.progress(0.8)
        codes = np.arange(len(purchases.column.labels))
        findings = measure(rules, judged, codes, self.suggestions, Judging().level, run.seed + 1)
        return findings, len(judged)

    def _names(self, columns: list[str]) -> tuple[str, str]:
        for setting in ("features", "ignore", "columns"):
            if getattr(self, setting):
                raise InputError.at(setting, "This task reads only its `basket` and `item`.")
        for name in sorted(self.require.keys() - set(MEASURES)):
            raise InputError.at(f"require.{name}", f"The measures are {', '.join(MEASURES)}.")
        basket = find_column(self.basket, columns, "basket")
        if (item := find_column(self.item, columns, "item")) == basket:
            raise InputError.at("item", f"'{item}' is the basket; name the column of its items.")
        return basket, item


def _enough_baskets(baskets: int) -> int:
    """More baskets give a rule more evidence, and let rarer items have rules too."""
    return max(2, min(5, baskets // 10), round(math.sqrt(baskets) / 5))


def _is_list_of_items(items: Any) -> bool:
    is_list = isinstance(items, list | tuple) and len(items) <= _MOST_ITEMS
    return is_list and all(isinstance(item, str | int | float) for item in items)


def _note_blanks(findings: Findings, purchases: Purchases) -> None:
    if purchases.blank_rows:
        message = f"{purchases.blank_rows:,} rows have no basket or no item, and were left out."
        findings.warn("rows_left_out", message)
