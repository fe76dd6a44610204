"""Prints docs/algorithms.md from the learners' own descriptions. `make docs` runs it."""

import json
from typing import Any

from adjudge_models import describe_algorithms

_INTRODUCTION = """# Algorithms

Give `algorithm` as a name, or as an object with `name` and settings. `GET /algorithms` has the same
facts as data. A version's `summary` shows what its model learned, and [Benchmarks](benchmarks.md)
how fast each is. `make docs` writes this page from the code.
"""
_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}


def table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(' '.join(c.split()) for c in line)} |\n" for line in lines)


def allowed(schema: dict[str, Any]) -> str:
    if options := schema.get("anyOf"):
        return " or ".join(allowed(option) for option in options if option.get("type") != "null")
    if choices := schema.get("enum", [schema["const"]] if "const" in schema else None):
        return ", ".join(f"`{choice}`" for choice in choices)
    bounds = [f"{sign} {schema[key]:g}" for key, sign in _BOUNDS.items() if key in schema]
    return ", ".join(bounds) or str(schema.get("type", "object"))


def page() -> str:
    algorithms = describe_algorithms()
    overview = [
        [
            f"[`{entry['name']}`](#{entry['name']})",
            ", ".join(goal.replace("_", " ") for goal in entry["goals"]),
            *(entry[key] for key in ("data_needed", "noise_tolerance", "scale", "explanations")),
            "yes" if entry["monotone"] else "no",
        ]
        for entry in algorithms
    ]
    header = [
        "Name",
        "Learns",
        "Data needed",
        "Noise tolerance",
        "Scale",
        "Explanations",
        "Monotone",
    ]
    parts = [_INTRODUCTION, table(header, overview)]
    for entry in algorithms:
        settings = [
            [
                f"`{name}`",
                f"`{json.dumps(own.get('default'))}`",
                allowed(own),
                own.get("description", ""),
            ]
            for name, own in entry["parameters"].items()
        ]
        parts += [f"## {entry['name']}\n", f"{entry['description']}\n"]
        parts.append(table(["Setting", "Default", "Allowed", "Meaning"], settings))
    return "\n".join(parts)


if __name__ == "__main__":
    print(page(), end="")
