"""`list`, `promote` and `rollback`."""

from collections.abc import Mapping
from typing import Any

from adjudge.cli.options import LOCAL, AsJson, Remote
from adjudge.cli.output import print_json, print_table, say

_HEADLINES = ("roc_auc", "log_loss", "accuracy", "r2", "rmse", "mae")


def list_(model: str | None = None, /, *, as_json: AsJson = False, remote: Remote = LOCAL) -> None:
    """List the models, or one model's versions.

    Parameters
    ----------
    model
        The model whose versions to list.
    """
    with remote.connect() as client:
        items = client.models() if model is None else client.versions(model)
    if as_json:
        print_json(items)
    elif model is None:
        rows = ((m["name"], m["live_version"], m["shadow_version"]) for m in items)
        print_table(["model", "live version", "shadow"], rows)
    else:
        measures = [name for name in _HEADLINES if any(name in v["metrics"] for v in items)]
        print_table(
            ["version", "live", "task", "made (UTC)", *measures],
            (
                [v["version"], v["live"], v["task"], v["created_at"][:16].replace("T", " ")]
                + [v["metrics"].get(name) for name in measures]
                for v in items
            ),
        )


def promote(
    model: str,
    version: int,
    /,
    *,
    reason: str | None = None,
    as_json: AsJson = False,
    remote: Remote = LOCAL,
) -> None:
    """Make a version live.

    Parameters
    ----------
    model
        The model's name.
    version
        The version's number.
    reason
        Kept in the model's history.
    """
    with remote.connect() as client:
        (print_json if as_json else _print_switch)(client.promote(model, version, reason=reason))


def rollback(
    model: str, /, *, reason: str | None = None, as_json: AsJson = False, remote: Remote = LOCAL
) -> None:
    """Undo the last promotion.

    Parameters
    ----------
    model
        The model's name.
    reason
        Kept in the model's history.
    """
    with remote.connect() as client:
        (print_json if as_json else _print_switch)(client.rollback(model, reason=reason))


def _print_switch(switch: Mapping[str, Any]) -> None:
    before = f", in place of version {switch['previous']}" if switch["previous"] else ""
    say(f"{switch['model']} version {switch['version']} is live{before}.")
