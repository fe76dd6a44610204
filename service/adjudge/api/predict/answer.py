"""The fields of a prediction, for OpenAPI. The answers themselves are plain dicts."""

from typing import Any

from pydantic import BaseModel

from adjudge_models.errors import Fault, Notice


class Prediction(BaseModel, extra="allow", use_attribute_docstrings=True):
    """The answer to one record. Which fields it has depends on the model's task."""

    id: str | None = None
    """The decision's id, when the log is on."""
    decision: str | None = None
    """What to do, for `credit`, `fraud` and `diagnosis`."""
    probability: float | None = None
    """The chance of the event, for `credit` and `fraud`."""
    score: float | None = None
    """The credit score. Higher is safer."""
    max_amount: float | None = None
    """The largest amount that `credit` would approve for this applicant."""
    expected_loss: float | None = None
    """What approving is expected to cost, for `fraud`."""
    reasons: list[dict[str, Any]] | None = None
    """Up to four of `{column, text, impact}`, the weightiest first."""
    candidates: list[str] | None = None
    """The causes that remain, for `diagnosis`."""
    baseline: float | dict[str, float] | None = None
    contributions: dict[str, float] | dict[str, dict[str, float]] | None = None
    """With `explain: all`. They add up, with `baseline`, to the log-odds or the value."""
    label: str | None = None
    """The most likely label, for `diagnosis` and `classification`."""
    action: str | None = None
    """The route or reply that the policy gives the label, or else its fallback."""
    words: dict[str, list[dict[str, Any]]] | None = None
    """With `explain: all`: for each text column, the `{word, impact}` that weighed most."""
    verdict: str | None = None
    """From `version_space`, in place of probabilities: yes, no, or undecided with a null label."""
    probabilities: dict[str, float] | None = None
    """The chance of each label, most likely first."""
    interval: list[float] | dict[str, list[float]] | None = None
    """Low and high, around `value`. With several targets, both are keyed by target."""
    value: float | dict[str, float] | None = None
    """The estimate, for `regression`."""
    time: str | float | None = None
    """The step's time, for `forecast`."""
    segment: int | None = None
    """For `segmentation`. The largest segment is 1."""
    distance: float | None = None
    """How far the record is from its prototype."""
    position: list[int] | None = None
    """The prototype's cell on the map, or its path down the hierarchy."""
    suggestions: list[dict[str, Any]] | None = None
    """For `basket`: each `{item, confidence, lift}`, the most confident first."""
    velocity: dict[str, float | None] | None = None
    """The velocity features that the record was scored with, if the recipe has any."""
    warnings: list[Notice] = []
    errors: list[Fault] | None = None
    """Why the record was skipped. No other field is then present."""


class Predictions(BaseModel):
    model: str
    version: int
    predictions: list[Prediction]
