"""Where an upload waits while it is read."""

import os
import tempfile
from pathlib import Path
from typing import IO

import psutil


class Spool:
    """Each file is named for its process, so that a start can clear up after a killed one."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        for file in folder.glob("[0-9]*-*"):
            owner = int(file.name.partition("-")[0])
            if owner == os.getpid() or not psutil.pid_exists(owner):
                file.unlink(missing_ok=True)

    def file(self) -> IO[bytes]:
        """A new file, which is deleted when it is closed."""
        return tempfile.NamedTemporaryFile(dir=self._folder, prefix=f"{os.getpid()}-")
