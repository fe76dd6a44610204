"""From contributions to reasons that a person can read."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from adjudge_models.arrays import Floats, Ints
from adjudge_models.columns.column import NumberColumn
from adjudge_models.columns.settings import ColumnSettings
from adjudge_models.columns.spelling import quoted, words_of
from adjudge_models.columns.table import Table
from adjudge_models.fitting.words import Words
from adjudge_models.plain import stored

Reason = dict[str, Any]
MOST_REASONS = 4
_NAMED_WORDS = 3
_LEAST_SHARE = 0.05  # of the first reason's impact; less is noise, and would mislead


@stored("reasoner")
class Reasoner:
    reference: Floats
    """The contributions that a record's are set against, by scored column."""
    typical: Floats
    """Each column's median among the people that `peers` names."""
    peers: str
    wordings: list[str | None]
    """The recipe's words for each column. Columns with the same words are one reason."""
    titles: list[str]

    @classmethod
    def of(
        cls, reference: Floats, usual: Table, peers: str, settings: Mapping[str, ColumnSettings]
    ) -> "Reasoner":
        filled = [values[~np.isnan(values)] for values in usual.values.T]
        typical = [np.quantile(v, 0.5, method="lower") if len(v) else math.nan for v in filled]
        given = [settings.get(column.name, ColumnSettings()) for column in usual.columns]
        titles = [own.title or _title(c.name) for own, c in zip(given, usual.columns, strict=True)]
        return cls(reference, np.array(typical), peers, [own.reason for own in given], titles)

    def name_words(self, table: Table, reasons: list[list[Reason]], words: list[Words]) -> None:
        """A reason that is a text column gets the words that pushed most its way."""
        for own, by_column in zip(reasons, words, strict=False):
            for reason in (reason for reason in own if reason["column"] in by_column):
                found = [w["word"] for w in by_column[reason["column"]] if w["impact"] > 0]
                reason["words"], position = found[:_NAMED_WORDS], table.position(reason["column"])
                if found and not self.wordings[position]:
                    listed = ", ".join(map(quoted, reason["words"]))
                    reason["text"] = f"{self.titles[position]} mentions {listed}"

    def reasons(self, table: Table, contributions: Floats, unit: float = 1.0) -> list[list[Reason]]:
        """For each row, the columns that raise its margin most above the reference."""
        impacts = (contributions[:, : len(self.reference)] - self.reference) * unit
        for columns in self._shared:  # the sum goes to whichever of them weighs most
            own = impacts[:, columns]
            leads = np.arange(len(columns)) == own.argmax(axis=1)[:, None]
            impacts[:, columns] = leads * own.sum(axis=1, keepdims=True)
        ranked = np.argsort(-impacts, axis=1, kind="stable")[:, :MOST_REASONS]
        rows = np.arange(len(ranked))[:, None]
        sizes, values = impacts[rows, ranked].tolist(), table.values[rows, ranked].tolist()
        names = [column.name for column in table.columns]
        return [
            [
                {"column": names[at], "text": self._text(table, at, value), "impact": size}
                for at, size, value in zip(positions, own_sizes, own_values, strict=True)
                if size > max(_LEAST_SHARE * own_sizes[0], 1e-12)
            ]
            for positions, own_sizes, own_values in zip(ranked.tolist(), sizes, values, strict=True)
        ]

    @cached_property
    def _shared(self) -> list[Ints]:
        texts = {text for text in self.wordings if text and self.wordings.count(text) > 1}
        return [np.flatnonzero([own == text for own in self.wordings]) for text in sorted(texts)]

    @cached_property
    def _comparisons(self) -> dict[int, tuple[float, str]]:
        """Filled as columns come up: each one's typical value, and the clause that gives it."""
        return {}

    def _text(self, table: Table, position: int, value: float) -> str:
        if wording := self.wordings[position]:
            return wording
        column, title = table.columns[position], self.titles[position]
        if value != value:
            return f"{title} was not provided"
        if column.type == "text":
            return f"{title}, by its wording as a whole"
        if column.type != "number":
            return f"{title} is {quoted(table.spell(position, value))}"
        if isinstance(column, NumberColumn) and value in column.special:
            return f"{title} has the code {value:g}"
        if (comparison := self._comparisons.get(position)) is None:
            typical = float(self.typical[position])
            comparison = typical, f"the {column.write(typical)} typical of {self.peers}"
            self._comparisons[position] = comparison
        if value > comparison[0]:
            return f"{title} is {column.write(value)}, above {comparison[1]}"
        if value < comparison[0]:
            return f"{title} is {column.write(value)}, below {comparison[1]}"
        return f"{title} is {column.write(value)}, taken with the other details"


def _title(name: str) -> str:
    """`late_payments` reads as `Late payments`; an abbreviation such as `DTI` stays."""
    words = words_of(name)
    is_prose = " " in name or not words or (len(words) == 1 and not name.islower())
    return name[:1].upper() + name[1:] if is_prose else " ".join(words).capitalize()
