"""`/health`: public, for orchestrators."""

from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel

from adjudge.api.context import Using
from adjudge.api.problems import documented

router = APIRouter(prefix="/health", tags=["health"])


class Health(BaseModel):
    status: Literal["ok"] = "ok"


@router.get("/live")
async def live() -> Health:
    """The process answers."""
    return Health()


@router.get("/ready", responses={503: documented()[503]})
def ready(using: Using) -> Health:
    """The database answers too."""
    using.database.ping()
    return Health()
