"""What routes share: the services behind them, the caller, and common parameters."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Path, Query, Request

from adjudge.errors import NotFoundError
from adjudge.metrics import Metrics
from adjudge.settings import Settings
from adjudge.storage.database import Database
from adjudge.storage.spool import Spool
from adjudge.stores.audit import Audit
from adjudge.stores.batches import Batches
from adjudge.stores.datasets import Datasets
from adjudge.stores.jobs import Jobs
from adjudge.stores.keys import Key, Keys
from adjudge.stores.log.decisions import Decisions
from adjudge.stores.registry import Registry
from adjudge.stores.rows import Window
from adjudge.stores.sessions import Sessions
from adjudge.stores.versions import MODEL_NAME
from adjudge.usecases.advice import Advice
from adjudge.usecases.batches import BatchScoring
from adjudge.usecases.comparisons import Comparisons
from adjudge.usecases.evaluation import Evaluation
from adjudge.usecases.loaded import LoadedVersions
from adjudge.usecases.monitoring import Monitoring
from adjudge.usecases.outcomes import Labelling
from adjudge.usecases.shadows import Shadows
from adjudge.usecases.training import Training
from adjudge.usecases.transfers import Transfers
from adjudge.usecases.uploads import Uploads
from adjudge.usecases.work import Workshop

PRINTABLE = r"^[^\x00-\x1f\x7f]*$"


@dataclass(frozen=True)
class Services:
    settings: Settings
    database: Database
    spool: Spool
    keys: Keys
    sessions: Sessions
    audit: Audit
    transfers: Transfers
    datasets: Datasets
    registry: Registry
    jobs: Jobs
    uploads: Uploads
    training: Training
    shadows: Shadows
    evaluation: Evaluation
    advice: Advice
    comparisons: Comparisons
    batches: Batches
    batch_scoring: BatchScoring
    decisions: Decisions | None
    labelling: Labelling | None
    versions: LoadedVersions
    workshop: Workshop
    metrics: Metrics
    monitoring: Monitoring


# These are coroutines because FastAPI would send each plain function to a thread.
async def _services(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


async def _log(request: Request) -> Decisions:
    if (log := (await _services(request)).decisions) is None:
        raise NotFoundError("The decision log is off. Set ADJUDGE_DECISION_LOG=on to use it.")
    return log


async def _caller(request: Request) -> str:
    key: Key = request.scope["key"]
    return key.signature


async def _window(
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    offset: Annotated[int, Query(ge=0, lt=2**31)] = 0,
) -> Window:
    return Window(limit, offset)


Using = Annotated[Services, Depends(_services)]
Log = Annotated[Decisions, Depends(_log)]
Caller = Annotated[str, Depends(_caller)]
Paging = Annotated[Window, Depends(_window)]
ModelName = Annotated[str, Path(pattern=MODEL_NAME)]
Id = Annotated[str, Path(pattern=PRINTABLE)]
Wait = Annotated[float, Query(ge=0, le=86_400, description="Seconds to wait for the job to end.")]
