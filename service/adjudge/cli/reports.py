"""An evaluation, for a person to read."""

from typing import Any

from adjudge.cli.output import print_table, say, warn, written

_MOST_LABELS = 10
_MOST_COLUMNS = 10


def print_measures(report: dict[str, Any]) -> None:
    intervals = report.get("intervals") or {}
    rows = [(n, value, span(intervals.get(n))) for n, value in report.get("metrics", {}).items()]
    print_table(["measure", "value", "interval"], rows)


def print_report(report: dict[str, Any]) -> None:
    print_measures(report)
    if (confusion := report.get("confusion")) and len(confusion["labels"]) <= _MOST_LABELS:
        labels = confusion["labels"]
        rows = ([label, *row] for label, row in zip(labels, confusion["matrix"], strict=True))
        print_table(["actual", *(f"likeliest: {label}" for label in labels)], rows)
    if importance := report.get("importance"):
        shares = sorted(importance.items(), key=lambda item: -item[1])[:_MOST_COLUMNS]
        print_table(["column", "importance"], [(name, f"{share:.1%}") for name, share in shares])
    if left_out := report.get("left_out"):
        say("Not scored: " + ", ".join(f"{name} ({why})" for name, why in left_out.items()))
    for warning in report.get("warnings", ()):
        warn(written(warning))


def span(interval: list[float] | None) -> str | None:
    return " to ".join(map(written, interval)) if interval else None
