"""From a recipe to a job, and from the job to a version."""

from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, Literal

from pydantic import BaseModel

from adjudge.errors import ConflictError, NotFoundError, OverloadedError
from adjudge.storage.blobs import Blobs
from adjudge.stores.datasets import Datasets
from adjudge.stores.jobs import Job, Jobs, Lease, LeaseLostError
from adjudge.stores.registry import Registry
from adjudge.stores.rows import new_id
from adjudge.stores.versions import Lineage, Version, VersionContent
from adjudge.usecases.uploads import Uploads, choose_rows
from adjudge.usecases.work import Train, Watch, Workshop
from adjudge_models import InputError, parse_recipe

KIND = "train"

Promote = Literal["if_first", "always", "never"]


class Order(BaseModel, frozen=True):
    """What a training job is to do."""

    model: str
    dataset: str
    recipe: dict[str, Any]
    promote: Promote
    parent: int | None


@dataclass(frozen=True)
class Training:
    datasets: Datasets
    uploads: Uploads
    registry: Registry
    jobs: Jobs
    blobs: Blobs
    workshop: Workshop

    def submit(
        self,
        model: str,
        fields: dict[str, Any],
        *,
        dataset: str | None,
        records: bytes | None,
        promote: Promote,
        by: str,
    ) -> Job:
        """Queue a job, or raise all that can be known to be wrong with it."""
        parent = None
        if "task" not in fields:
            live = self._live(model)
            # A null takes an inherited field back to its default.
            fields = {k: value for k, value in (live.recipe | fields).items() if value is not None}
            parent = live.version
            if dataset is None and records is None:
                dataset = live.lineage.dataset
        recipe = parse_recipe(fields)
        rows = choose_rows(dataset, records)
        dataset = rows if isinstance(rows, str) else self.uploads.add(rows, None, by).id
        given = recipe.model_dump(mode="json", exclude_unset=True)
        order = Order(model=model, dataset=dataset, recipe=given, promote=promote, parent=parent)
        try:
            recipe.check(self.datasets.table(dataset).profile)
            return self.jobs.enqueue(KIND, model, dataset, order.model_dump(), by)
        except (InputError, OverloadedError):
            if records is not None:
                self.datasets.delete(dataset)
            raise

    def perform(self, lease: Lease, watch: Watch) -> None:
        order = Order.model_validate(lease.order)
        lineage = Lineage(
            dataset=order.dataset, job=lease.job, parent=order.parent, release=version("adjudge")
        )
        work = Train(self.datasets.table(order.dataset), order.recipe, lineage)
        content, artifact = self.workshop.run_watched(work, watch)
        blob = f"models/{lease.token}.joblib"  # Each attempt has a name of its own.
        self.blobs.put(blob, artifact)
        try:
            self._register(lease, order, content, blob)
        except LeaseLostError:
            self.blobs.discard(blob)
            raise

    def revise(self, model: str, parent: int | None, policy: dict[str, Any], by: str) -> Version:
        """A new version with a fitted model and another policy. It does not go live."""
        earlier = self.registry.version(model, parent or self.registry.live_version(model))
        recipe = earlier.recipe | {"policy": policy}
        try:
            table = self.datasets.table(earlier.lineage.dataset)
        except InputError:
            message = "A policy is set on the training rows, and that dataset was deleted. Retrain."
            raise ConflictError(message) from None
        parse_recipe(recipe).check(table.profile)
        lineage = Lineage(
            dataset=table.id, job=None, parent=earlier.version, release=version("adjudge")
        )
        fitted = self.registry.artifact(model, earlier.version)
        content, artifact = self.workshop.run(Train(table, recipe, lineage, fitted))
        blob = f"models/{new_id('policy')}.joblib"
        self.blobs.put(blob, artifact)
        with self.registry.change() as connection:
            number, _ = self.registry.add(connection, model, content, blob, by)
        return self.registry.version(model, number)

    def _register(self, lease: Lease, order: Order, content: VersionContent, blob: str) -> None:
        unmet = parse_recipe(order.recipe).unmet(content.metrics)
        with self.registry.change() as connection:
            number, live = self.registry.add(connection, order.model, content, blob, lease.by)
            wanted = order.promote == "always" or (order.promote == "if_first" and live is None)
            if promoted := wanted and not unmet:
                reason = f"Trained with promote: {order.promote}"
                self.registry.switch(connection, order.model, number, lease.by, reason)
            result = {"model": order.model, "version": number, "promoted": promoted}
            self.jobs.succeed(
                connection, lease, result | {"unmet": unmet, "report": content.report}
            )

    def _live(self, model: str) -> Version:
        try:
            return self.registry.version(model, self.registry.live_version(model))
        except (NotFoundError, ConflictError):
            message = f"Name a task: {model} has no live version whose recipe could be retrained."
            raise InputError.at("task", message) from None
