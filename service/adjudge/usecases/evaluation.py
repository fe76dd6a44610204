"""Measuring a version on labelled rows."""

from typing import Any

from adjudge.stores.datasets import Datasets
from adjudge.stores.registry import Registry
from adjudge.usecases.work import Evaluate, Workshop
from adjudge_models import Judging


class Evaluation:
    def __init__(self, datasets: Datasets, registry: Registry, workshop: Workshop) -> None:
        self._datasets = datasets
        self._registry = registry
        self._workshop = workshop

    def measure(
        self, model: str, version: int | None, rows: str | bytes, judging: Judging
    ) -> dict[str, Any]:
        """`rows` is a dataset's id, or JSON records. The default version is the live one."""
        number = self._registry.resolve(model, version)
        artifact = self._registry.artifact(model, number)
        source = self._datasets.table(rows) if isinstance(rows, str) else rows
        report = self._workshop.run(Evaluate(artifact, source, judging))
        return {"model": model, "version": number, **report}
