"""Templates to responses. Every value is escaped."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, Query, Request
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, FileSystemLoader

from adjudge.stores.rows import Window

FOLDER = Path(__file__).parent
NOTHING = "\N{EN DASH}"
PAGE_ROWS = 50

_LEADING = (
    "roc_auc",
    "average_precision",
    "accuracy",
    "log_loss",
    "kappa",
    "rmse",
    "mae",
    "r2",
    "mase",
    "coverage",
)
_SPELLINGS = {"roc_auc": "ROC AUC", "r2": "R²"} | {
    name: name.upper() for name in ("id", "ks", "rmse", "mae", "mape", "mase", "psi")
}


def number(value: Any) -> str:
    """About four digits, with thousands marked. What is not a number is left as it is."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return NOTHING if value is None else str(value)
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def percent(share: float | None) -> str:
    if share is None:
        return NOTHING
    return f"{share:.3%}" if 0 < share < 0.001 else f"{share:.1%}"


def moment(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def words(name: str) -> str:
    """One of our own field names as a heading."""
    return _SPELLINGS.get(name, name.replace("_", " ").capitalize())


def headline(metrics: dict[str, Any]) -> list[str]:
    """The few measures that a list has room for."""
    names = dict.fromkeys([*_LEADING, *metrics])
    return [name for name in names if metrics.get(name) is not None][:4]


templates = Environment(
    loader=FileSystemLoader([FOLDER / "templates", FOLDER / "reports" / "templates"]),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
)
templates.filters.update(
    number=number, percent=percent, moment=moment, words=words, headline=headline
)


def render(
    request: Request, template: str, /, *, status: int = 200, **context: Any
) -> HTMLResponse:
    """Templates also get `request`, and the signed-in `key`."""
    shared = {"request": request, "key": request.scope.get("key")}
    return HTMLResponse(templates.get_template(template).render(shared | context), status)


def go_to(path: str) -> RedirectResponse:
    return RedirectResponse(path, 303)


async def _window(offset: Annotated[int, Query(ge=0, lt=2**31)] = 0) -> Window:
    return Window(PAGE_ROWS, offset)


Paging = Annotated[Window, Depends(_window)]
