"""Asking a version again about a logged record. Nothing is logged."""

from typing import Any

import msgspec
from pydantic import BaseModel

from adjudge.stores.log.history import Decision
from adjudge.usecases.loaded import Loaded
from adjudge_models.tasks.base import Explain

# The log does not say how much explanation was asked for, so each choice is tried.
_EXPLAINS: tuple[Explain, ...] = ("adverse", "none", "all")


class Replay(BaseModel, use_attribute_docstrings=True):
    id: str
    model: str
    version: int
    """The version that was asked now."""
    same: bool
    """Whether the two answers are equal in every field."""
    prediction: dict[str, Any]
    logged: dict[str, Any]


def replay(decision: Decision, version: Loaded) -> Replay:
    fresh = [version.pipeline.predict([decision.record], explain)[0] for explain in _EXPLAINS]
    answers = [msgspec.json.decode(msgspec.json.encode(a)) | {"id": decision.id} for a in fresh]
    same = decision.prediction in answers
    return Replay(
        id=decision.id,
        model=decision.model,
        version=version.number,
        same=same,
        prediction=answers[answers.index(decision.prediction) if same else 0],
        logged=decision.prediction,
    )
