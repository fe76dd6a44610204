"""The pieces of work that are too heavy for a serving process, and what each gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from adjudge.files.layout import FileOptions
from adjudge.stores.batches import Counts, Format
from adjudge.stores.datasets import StoredTable
from adjudge.stores.log.history import Search
from adjudge.stores.log.outcomes import Tally
from adjudge.stores.versions import Lineage, Version, VersionContent
from adjudge_models import Affinity, Comparison, Judging, Suggestion
from adjudge_models.deriving.derivation import Derivation
from adjudge_models.tasks.base import Explain

T = TypeVar("T")

Watch = Callable[[float], None]
"""Called several times a second with the share done. It may raise, to stop the work."""


class Work(Generic[T]):
    """`T` is the result."""


@dataclass(frozen=True)
class Ingest(Work[StoredTable]):
    """Read, profile and store an uploaded file or JSON records."""

    dataset: str
    source: Path | bytes
    options: FileOptions


@dataclass(frozen=True)
class Derive(Work[StoredTable]):
    """Make, profile and store a dataset from `table`, and from `joined` if there is a join."""

    dataset: str
    table: StoredTable
    joined: StoredTable | None
    derivation: Derivation


@dataclass(frozen=True)
class Feedback:
    """Which labelled decisions to train on."""

    model: str
    first_version: int
    served_by: dict[int, bytes | None]
    """The versions whose decisions count, each with its artifact unless it was deleted."""


@dataclass(frozen=True)
class CompareShadow(Work[dict[str, Any]]):
    model: str
    live_version: int
    since: datetime
    live: bytes
    shadow: bytes


@dataclass(frozen=True)
class Train(Work[tuple[VersionContent, bytes]]):
    """Gives a version and its artifact, which has been seen to load."""

    table: StoredTable
    recipe: dict[str, Any]
    lineage: Lineage
    fitted: bytes | None = None
    """An artifact whose model is kept as it is, so that only the policy is new."""
    feedback: Feedback | None = None
    rival: bytes | None = None
    """The artifact of a version to compare with, on rows that are held back for it."""


@dataclass(frozen=True)
class Evaluate(Work[dict[str, Any]]):
    artifact: bytes
    rows: StoredTable | bytes
    judging: Judging


@dataclass(frozen=True)
class FindAffinity(Work[dict[str, Any]]):
    artifact: bytes
    rows: StoredTable | bytes
    by: str | bytes
    """A column, or the artifact of a segmentation model."""
    question: Affinity


@dataclass(frozen=True)
class Suggest(Work[dict[str, Any]]):
    artifact: bytes
    rows: StoredTable | bytes
    question: Suggestion


@dataclass(frozen=True)
class Compare(Work[dict[str, Any]]):
    table: StoredTable
    entrants: list[tuple[str, dict[str, Any], bytes | None]]
    """Each one's name, recipe and, if it is not to be refitted, artifact."""
    comparison: Comparison


@dataclass(frozen=True)
class Score(Work[tuple[Counts, dict[str, str]]]):
    """Stores a dataset's answers under `stem`. Gives the counts, and each format's checksum."""

    artifact: bytes
    table: StoredTable
    explain: Explain
    skip_bad_rows: bool
    keep: list[str]
    stem: str


@dataclass(frozen=True)
class Survey(Work[dict[str, Any]]):
    """Gives a version's monitoring report, from the decision log."""

    artifact: bytes
    model: str
    version: int
    since: datetime
    until: datetime


@dataclass(frozen=True)
class RecordOutcomes(Work[Tally]):
    rows: StoredTable | Path | bytes
    """A dataset, an uploaded file or JSON records."""
    skip_bad_rows: bool


@dataclass(frozen=True)
class ExportLog(Work[None]):
    search: Search
    format: Format
    file: Path


@dataclass(frozen=True)
class Erase(Work[int]):
    """Gives the number of decisions whose record has this value in this column."""

    column: str
    value: str | float
    dry_run: bool


@dataclass(frozen=True)
class Pack(Work[bytes]):
    version: Version
    artifact: bytes


@dataclass(frozen=True)
class Unpack(Work[tuple[VersionContent, bytes]]):
    """Gives a version and an artifact of our own writing, which has been seen to answer."""

    file: Path


class Workshop(Protocol):
    def run(self, work: Work[T]) -> T:
        """Do work that a request is waiting for."""

    def run_watched(self, work: Work[T], watch: Watch) -> T:
        """Do a job's work."""
