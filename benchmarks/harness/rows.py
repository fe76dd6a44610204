"""What a section is given, and the rows of Markdown that it yields."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

HEADINGS = "| Work | Ours | Peer | Ratio | Target | Note |\n" + "| --- " * 6 + "|"


class Options(NamedTuple):
    data: Path | None
    peers: Path | None
    mlserver_python: Path | None
    rounds: int
    match: str


@dataclass(frozen=True)
class Row:
    work: str
    ours: str = ""
    peer: str = ""
    ratio: float | None = None
    """How many times as fast as the peer we are."""
    target: str = ""
    missed: bool = False
    note: str = ""

    def __str__(self) -> str:
        ratio = (
            ""
            if self.ratio is None
            else f"{self.ratio:.{2 if self.ratio < 5 else 1 if self.ratio < 20 else 0}f}x"
        )
        target = f"**{self.target}, missed**" if self.missed else self.target
        return f"| {' | '.join([self.work, self.ours, self.peer, ratio, target, self.note])} |"


def duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size or unit == "µs":
            return f"{seconds / size:.3g} {unit}"
    raise AssertionError


def versus(
    work: str, ours: float, peer: str, theirs: float, target: float | None = 2, note: str = ""
) -> Row:
    """From both sides' seconds."""
    ratio, goal = theirs / ours, f"{target:g}x" if target else ""
    against = f"{peer} {duration(theirs)}"
    return Row(work, duration(ours), against, ratio, goal, ratio < (target or 0), note)


def skipped(work: str, needs: str) -> Row:
    return Row(work, note=f"not run: needs {needs}")
