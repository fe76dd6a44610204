"""From an upload to a dataset."""

from pathlib import Path

from adjudge.files.layout import FileOptions
from adjudge.storage.blobs import Blobs
from adjudge.stores.datasets import Dataset, Datasets, StoredTable, blob_name
from adjudge.stores.rows import new_id
from adjudge.usecases.work import Ingest, Workshop
from adjudge_models import InputError


class Uploads:
    def __init__(self, datasets: Datasets, blobs: Blobs, workshop: Workshop) -> None:
        self._datasets = datasets
        self._blobs = blobs
        self._workshop = workshop

    def add(
        self,
        source: Path | bytes,
        filename: str | None,
        by: str,
        options: FileOptions | None = None,
    ) -> Dataset:
        """Store a file, or JSON records given as bytes."""
        dataset_id = new_id("ds")
        try:
            table: StoredTable = self._workshop.run(
                Ingest(dataset_id, source, options or FileOptions())
            )
        except Exception:
            self._blobs.discard(blob_name(dataset_id))
            raise
        return self._datasets.add(table, filename, by)


def choose_rows(dataset: str | None, records: bytes | None) -> str | bytes:
    """The one source of rows that a request gives."""
    if dataset is not None and records is None:
        return dataset
    if records is not None and dataset is None:
        return records
    raise InputError.at(
        "dataset", "Give either the id of a `dataset` or `records`, one of the two."
    )
