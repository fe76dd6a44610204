"""Moving a version between servers. A file from outside is opened only in a child process."""

from dataclasses import dataclass
from pathlib import Path

from adjudge.storage.blobs import Blobs
from adjudge.stores.registry import Registry
from adjudge.stores.rows import new_id
from adjudge.stores.versions import Version, VersionContent
from adjudge.usecases.work import Work, Workshop


@dataclass(frozen=True)
class Pack(Work[bytes]):
    version: Version
    artifact: bytes


@dataclass(frozen=True)
class Unpack(Work[tuple[VersionContent, bytes]]):
    """Gives a version and an artifact of our own writing, which has been seen to answer."""

    file: Path


@dataclass(frozen=True)
class Transfers:
    registry: Registry
    blobs: Blobs
    workshop: Workshop

    def export(self, model: str, number: int) -> bytes:
        work = Pack(self.registry.version(model, number), self.registry.artifact(model, number))
        return self.workshop.run(work)

    def admit(self, model: str, file: Path, by: str) -> Version:
        """The model's next version. It does not go live."""
        content, artifact = self.workshop.run(Unpack(file))
        blob = f"models/{new_id('import')}.joblib"
        self.blobs.put(blob, artifact)
        with self.registry.change() as connection:
            number, _ = self.registry.add(connection, model, content, blob, by)
        return self.registry.version(model, number)
