"""What a recipe may say about one column."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from adjudge_models.plain import Spec

ColumnType = Literal["number", "label", "date", "text"]
Label = str | bool | int | float
"""A label as JSON may give it."""

Encoding = Literal["raw", "z_score", "rank", "category", "one_hot", "target_mean"]


class ColumnSettings(Spec, frozen=True):
    type: ColumnType | None = None
    format: Literal["decimal_point", "decimal_comma", "day_first", "month_first"] | None = Field(
        default=None, description="Settles a column of numbers or dates that reads two ways."
    )
    encoding: Encoding | None = Field(default=None, description="The default suits the algorithm.")
    range: tuple[float, float] | None = Field(
        default=None, description="The values to expect, in place of the training range."
    )
    special: Annotated[list[float], Field(max_length=20)] = Field(
        default=[], description="Codes among the numbers, such as -999, that are no amounts."
    )
    monotone: Literal["increasing", "decreasing", 1, -1, 0] | None = Field(
        default=None,
        description="Which way the event's probability, or the value, may move as it rises.",
    )
    edges: Annotated[list[float], Field(max_length=100)] | None = Field(
        default=None, description="For a scorecard: where each bin after the first begins."
    )
    title: str | None = Field(default=None, max_length=200, description="Its name in a reason.")
    reason: str | None = Field(
        default=None, max_length=500, description="A whole reason, which columns may share."
    )

    @model_validator(mode="after")
    def _edges_run_upwards(self) -> Self:
        if self.edges and self.edges != sorted(set(self.edges)):
            raise ValueError("edges must rise, each above the one before")
        return self

    @model_validator(mode="after")
    def _range_runs_upwards(self) -> Self:
        if self.range and self.range[0] >= self.range[1]:
            raise ValueError("range must be [low, high], with low under high")
        return self

    @property
    def direction(self) -> int:
        return {"increasing": 1, "decreasing": -1, 1: 1, -1: -1}.get(self.monotone or 0, 0)
