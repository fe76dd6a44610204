"""Moving a version between servers. A file from outside is opened only in a child process."""

from dataclasses import dataclass
from pathlib import Path

from adjudge.stores.registry import Registry
from adjudge.stores.versions import Version
from adjudge.usecases.work import Pack, Unpack, Workshop


@dataclass(frozen=True)
class Transfers:
    registry: Registry
    workshop: Workshop

    def export(self, model: str, number: int) -> bytes:
        work = Pack(self.registry.version(model, number), self.registry.artifact(model, number))
        return self.workshop.run(work)

    def admit(self, model: str, file: Path, by: str) -> Version:
        """The model's next version. It does not go live."""
        content, artifact = self.workshop.run(Unpack(file))
        return self.registry.store(model, content, artifact, by)
