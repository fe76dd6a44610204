"""A fitted version: records in, answers out. Training, evaluation and serving all run this."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from adjudge_models.columns.cells import Sheet
from adjudge_models.columns.reader import Reader
from adjudge_models.columns.reading import Reading
from adjudge_models.columns.schema import Schema, record_schema
from adjudge_models.errors import InputError, notice
from adjudge_models.evaluation.fingerprints import Fingerprints
from adjudge_models.evaluation.splits import Judging
from adjudge_models.plain import from_plain, stored, to_plain
from adjudge_models.tasks.base import Answer, Explain, Judge


@stored("pipeline")
class Pipeline:
    task: str
    schema: Schema
    judge: Judge
    example: dict[str, Any]
    """A record of typical values. It is no row of the training table."""
    seen: Fingerprints | None

    def predict(self, records: Sequence[Any], explain: Explain = "adverse") -> list[Answer]:
        """An answer for each record, or an error that names each bad row and field."""
        reading = self.reader.read_records(records)
        reading.raise_faults()
        return self.answer_reading(reading, explain)

    def answer(self, records: Sequence[Any], explain: Explain = "adverse") -> list[Answer]:
        """As `predict`, but a bad record gets `{"errors": [...]}` in its place."""
        return self.answer_reading(self.reader.read_records(records), explain)

    def answer_reading(self, reading: Reading, explain: Explain) -> list[Answer]:
        answers = self.judge.answer(reading, explain) if len(reading.table) else []
        for answer in answers:
            answer["warnings"] = []
        for row, notices in reading.notices.items():
            answers[row]["warnings"] = notices
        for row, faults in reading.faults.items():
            answers[row] = {"errors": faults}
        return answers

    def evaluate(self, sheet: Sheet, judging: Judging | None = None) -> dict[str, Any]:
        """How well the version does on rows that have the target."""
        if not sheet.rows:
            raise InputError("There are no rows to evaluate on.")
        reading = self.reader.read_sheet(sheet)
        reading.raise_faults()
        evaluation = self.judge.evaluate(reading.table, sheet, self.schema, judging or Judging())
        scored = reading.table.values[:, : len(self.schema.scored)]
        if self.seen and (count := self.seen.count_seen(scored)):
            message = (
                f"This version was trained on {count} of these {sheet.rows} rows, which flatters "
                "it. Its training report is on rows that it did not see."
            )
            evaluation["warnings"].append(notice("training_data", message))
        return evaluation

    def warm_up(self) -> None:
        """Loads every kernel and table that answering needs."""
        self.predict([self.example], "all")

    def record_schema(self) -> dict[str, Any]:
        return record_schema(self.reader.columns) | {"examples": [self.example]}

    def summary(self) -> dict[str, Any]:
        columns = {column.name: column.type for column in self.schema.scored}
        return {"columns": columns, **self.judge.summary()}

    def to_plain(self) -> dict[str, Any]:
        data: dict[str, Any] = to_plain(self)
        return data

    @staticmethod
    def from_plain(data: dict[str, Any]) -> "Pipeline":
        pipeline = from_plain(data)
        if not isinstance(pipeline, Pipeline):
            raise TypeError("This data holds no pipeline.")
        return pipeline

    @cached_property
    def reader(self) -> Reader:
        return self.schema.reader(self.judge.also_reads)
