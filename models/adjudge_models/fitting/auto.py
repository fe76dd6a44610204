"""What `auto` tries."""

from typing import ClassVar, Literal

from pydantic import Field

from adjudge_models.encoders.lesson import Lesson
from adjudge_models.fitting.candidates import Candidate, Penalties, Rounds
from adjudge_models.learners.base import Capabilities
from adjudge_models.learners.boosting import Boosting
from adjudge_models.plain import Spec


class Auto(Spec, frozen=True):
    """A blend of linear and boosted models, weighted by their loss on rows they did not see."""

    capabilities: ClassVar[Capabilities] = Capabilities(
        goals=frozenset({"two_classes", "many_classes", "regression"}),
        encoding="native",
        exact_contributions=True,
        monotone=True,
        data_needed="Any amount",
        noise_tolerance="high",
        scale="Millions of rows",
        explanations="Exact contributions",
    )
    name: Literal["auto"] = "auto"
    seconds: float | None = Field(
        default=None,
        gt=0,
        le=86_400,
        description="A time budget. A fit that it cuts short can vary.",
    )

    def candidates(self, lesson: Lesson) -> list[Candidate]:
        return [Rounds(Boosting()), Penalties("ranked")]
