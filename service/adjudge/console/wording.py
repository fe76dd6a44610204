"""How pages write figures, times and our own field names. Templates have each as a filter."""

import math
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

_NOTHING = "\N{EN DASH}"

_NAMES = {
    "roc_auc": "ROC AUC",
    "r2": "R²",
    "mae": "Mean absolute error",
    "macro_f1": "Macro F1",
    "brier": "Brier score",
    "naive_mae": "Naive error",
    "seasonal_naive_mae": "Seasonal naive error",
    "max_error": "Largest error",
    "width": "Interval width",
    "profit": "Profit per applicant",
    "bad_rate": "Bad rate of approved",
}
_INITIALS = ("id", "ks", "rmse", "mape", "mase", "psi")
_SHARES = ("accuracy", "balanced_accuracy", "error", "coverage", "explained_variance", "gain")
_SHARE_MARKS = ("_rate", "_at_budget", "_by_value", "accuracy_when_", "topographic_")
# The first few of these that a version has are its headline, wherever it is shown.
_HEADLINES = (
    *("roc_auc", "approval_rate", "bad_rate", "profit", "money_saved", "recall_by_value"),
    *("review_rate", "referral_rate", "accuracy_when_diagnosed", "accuracy", "balanced_accuracy"),
    *("r2", "skill", "concordance", "mae", "rmse", "hit_rate", "popular_hit_rate", "gain"),
    *("coverage", "silhouette", "stability", "explained_variance", "log_loss"),
)
_HEADLINE_COUNT = 4


def words(key: str) -> str:
    """One of our own field names as a heading. A user's column or label is shown as it is."""
    target, _, own = key.rpartition(".")
    title = own.upper() if own in _INITIALS else _NAMES.get(own, own.replace("_", " ").capitalize())
    return f"{target}: {title}" if target else title


def moment(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def number(value: object, digits: int = 4) -> str:
    """With thousands marked, and no fewer digits than the whole part has. Text is left as it is."""
    if value is None:
        return _NOTHING
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    if not value:
        return "0"
    if not 1e-4 <= abs(value) < 1e12:
        return f"{value:.{digits}g}"
    text = f"{value:,.{max(0, digits - 1 - math.floor(math.log10(abs(value))))}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def fixed(value: float | None, places: int = 3) -> str:
    return _NOTHING if value is None else f"{value:z,.{places}f}"


def percent(share: float | None) -> str:
    if share is None:
        return _NOTHING
    return f"{share:.3%}" if 0 < share < 0.001 else f"{share:.1%}"


def round_percent(share: float) -> str:
    return f"{number(share * 100)}%"


def measure(value: float | None, key: str) -> str:
    """In the unit of the measure that `key` names."""
    own = key.rpartition(".")[2]
    if own in _SHARES or any(mark in own for mark in _SHARE_MARKS):
        return percent(value)
    return fixed(value) if value is not None and 0.01 <= abs(value) < 10 else number(value, 3)


def interval(ends: list[float] | None, key: str) -> str:
    return " to ".join(measure(end, key) for end in ends or ())


def setting(value: Any) -> str:
    """In full, since a validator may need to enter it again."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:,.10g}" if round(value, 6) == value else f"{value:,.6g}"
    return "none" if value is None or value in ([], {}) else str(value)


def headlines(metrics: Mapping[str, Any]) -> list[str]:
    return [key for key in _HEADLINES if key in metrics][:_HEADLINE_COUNT]
