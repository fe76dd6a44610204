"""Measuring a version on labelled rows."""

from typing import Any

from adjudge.stores.datasets import Datasets
from adjudge.stores.registry import Registry
from adjudge.usecases.work import Evaluate, Workshop
from adjudge_models.errors import notice

_SEEN = "This version was trained on this dataset, so these figures flatter it. See its `report`."


class Evaluation:
    def __init__(self, datasets: Datasets, registry: Registry, workshop: Workshop) -> None:
        self._datasets = datasets
        self._registry = registry
        self._workshop = workshop

    def measure(self, model: str, version: int | None, rows: str | bytes) -> dict[str, Any]:
        """`rows` is a dataset's id, or JSON records. The default version is the live one."""
        number = self._registry.live_version(model) if version is None else version
        artifact = self._registry.artifact(model, number)
        source = self._datasets.table(rows) if isinstance(rows, str) else rows
        report = self._workshop.run(Evaluate(artifact, source))
        if rows == self._registry.version(model, number).lineage.dataset:
            report["warnings"].append(notice("training_data", _SEEN))
        return {"model": model, "version": number, **report}
