"""The columns of a version."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from adjudge_models.columns.column import Column, LabelColumn
from adjudge_models.columns.reader import Reader
from adjudge_models.plain import stored


@stored("schema")
class Schema:
    scored: list[Column]
    others: list[Column]
    """The rest of the training table. A record may carry them, and a policy may test them."""

    @classmethod
    def of(cls, scored: list[Column], others: list[Column]) -> "Schema":
        """Unscored columns forget their open lists of labels, which may be names or accounts."""
        return cls(
            scored,
            [
                replace(c, labels=[]) if isinstance(c, LabelColumn) and not c.is_closed else c
                for c in others
            ],
        )

    @property
    def by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.scored + self.others}

    def reader(self, also: list[str], harmless: Sequence[str] = ()) -> Reader:
        """Reads the scored columns, and any others that `also` names. `harmless` keys pass."""
        extra = [column for column in self.others if column.name in also]
        return Reader(self.scored, extra, [*self.by_name, *harmless])


def record_schema(columns: list[Column]) -> dict[str, Any]:
    """The JSON Schema of a record that has these columns."""
    properties = {column.name: column.json_schema() for column in columns}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "properties": {n: p | {"type": [*p["type"], "null"]} for n, p in properties.items()},
        "required": [column.name for column in columns if not column.has_missing],
    }
