"""What a fit may use, and how it tells of its progress."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import joblib


@dataclass(frozen=True)
class Run:
    seed: int = 0
    threads: int = field(default_factory=joblib.cpu_count)
    """Never changes the result."""
    progress: Callable[[float], None] = lambda _: None
    """Called with the share done, from 0 to 1. It may raise, to stop the fit."""

    def part(self, start: float, end: float) -> "Run":
        """The run of one step, which takes the progress from `start` to `end`."""
        return replace(self, progress=lambda done: self.progress(start + done * (end - start)))
