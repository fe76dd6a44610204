"""`/decisions`"""

from fastapi import APIRouter

from adjudge.api.context import Id, Using
from adjudge.api.problems import documented
from adjudge.errors import NotFoundError
from adjudge.stores.history import Decision

router = APIRouter(prefix="/decisions", tags=["predictions"], responses=documented(NotFoundError))


@router.get("/{id}")
def get_decision(using: Using, id: Id) -> Decision:
    """A logged decision, with its record and the version that made it."""
    if using.decisions is None:
        raise NotFoundError("The decision log is off. Set ADJUDGE_DECISION_LOG=on to use it.")
    return using.decisions.history.get(id)
