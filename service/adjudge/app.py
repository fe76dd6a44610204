"""The only wiring: settings in, an ASGI application out."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp

from adjudge.api import (
    advice,
    audit,
    batches,
    comparisons,
    datasets,
    decisions,
    health,
    jobs,
    keys,
    maps,
    metrics,
    models,
    monitoring,
    outcomes,
    rules,
    scorecards,
    shadows,
    training,
    transfers,
)
from adjudge.api.auth import DOCS_FILES, PREFIX, Authentication
from adjudge.api.context import Services
from adjudge.api.openapi import complete_openapi
from adjudge.api.predict import handler as predict
from adjudge.api.problems import problem
from adjudge.api.protocols import mlflow, open_inference
from adjudge.api.tracing import Tracing
from adjudge.console.site import Console
from adjudge.errors import AdjudgeError
from adjudge.gauges import Gauges
from adjudge.metrics import Metrics
from adjudge.settings import Settings
from adjudge.storage.blobs import Blobs
from adjudge.storage.changes import Changes
from adjudge.storage.database import Database
from adjudge.storage.log_choice import open_log
from adjudge.storage.spool import Spool
from adjudge.stores.audit import Audit
from adjudge.stores.batches import Batches
from adjudge.stores.datasets import Datasets
from adjudge.stores.decisions import Decisions
from adjudge.stores.history import History
from adjudge.stores.jobs import Jobs
from adjudge.stores.keys import Keys
from adjudge.stores.leftovers import sweep_leftovers
from adjudge.stores.outcomes import Outcomes
from adjudge.stores.registry import Registry
from adjudge.stores.sessions import Sessions
from adjudge.usecases.advice import Advice
from adjudge.usecases.batches import BATCH_KIND, BatchScoring
from adjudge.usecases.comparisons import COMPARISON_KIND, Comparisons
from adjudge.usecases.evaluation import Evaluation
from adjudge.usecases.loaded import LoadedVersions
from adjudge.usecases.monitoring import Monitoring
from adjudge.usecases.outcomes import Labelling
from adjudge.usecases.retention import expire_decisions
from adjudge.usecases.scoring.scoring import Scoring
from adjudge.usecases.shadows import Shadows
from adjudge.usecases.training import KIND, Training
from adjudge.usecases.transfers import Transfers
from adjudge.usecases.uploads import Uploads
from adjudge.worker.pool import Pool
from adjudge.worker.runner import Performer, Runner
from adjudge_models import InputError


def create_app(settings: Settings) -> ASGIApp:
    changes = Changes(settings.folder("run") / "changes")
    pool = Pool(settings)
    services = _create_services(settings, changes, pool)
    runner = Runner(services.jobs, pool, _performers(services) if settings.take_jobs else {})
    versions = services.versions
    if services.decisions:
        services.decisions.on_commit = services.metrics.count_commit
    scoring = Scoring(services.decisions, services.metrics, settings.max_records)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        await versions.load_live()
        chores = [asyncio.create_task(c) for c in (versions.watch(), services.metrics.share())]
        chores.append(asyncio.create_task(sweep_leftovers(services.database, settings)))
        if services.decisions and (days := settings.decision_retention_days):
            chores.append(asyncio.create_task(expire_decisions(services.decisions.file, days)))
        runner.start()
        try:
            yield
        finally:
            for chore in chores:
                chore.cancel()
            runner.stop()
            if services.decisions:
                services.decisions.close()
            services.database.close()

    api = FastAPIOffline(
        title="Adjudge",
        summary="Upload a table, train with one call, and get decisions with reasons.",
        version=version("adjudge"),
        redoc_url=None,
        static_url=DOCS_FILES,
        lifespan=lifespan,
        generate_unique_id_function=lambda route: route.name,
    )
    api.state.services = services
    for resource in (
        datasets,
        training,
        comparisons,
        jobs,
        predict,
        advice,
        batches,
        decisions,
        outcomes,
        models,
        monitoring,
        maps,
        rules,
        scorecards,
        shadows,
        keys,
        audit,
        transfers,
    ):
        api.include_router(resource.router, prefix=PREFIX)
    api.include_router(health.router)
    api.include_router(metrics.router)
    api.include_router(open_inference.router)
    api.include_router(mlflow.router)
    expected = (AdjudgeError, InputError, RequestValidationError, HTTPException, ClientDisconnect)
    for kind in (*expected, OSError, Exception):
        api.add_exception_handler(kind, _answer_problem)
    complete_openapi(api)
    protocols = (open_inference.Infer, mlflow.Invocations)
    audited = audit.Audited(api, services.audit)
    served = predict.Predict(audited, versions, scoring, services.metrics, settings, protocols)
    return Tracing(Console(Authentication(served, services.keys, changes), services, scoring))


def create_runner(settings: Settings) -> Runner:
    """What takes jobs, with no application around it."""
    pool = Pool(settings)
    services = _create_services(settings, Changes(settings.folder("run") / "changes"), pool)
    return Runner(services.jobs, pool, _performers(services))


def _performers(services: Services) -> dict[str, Performer]:
    return {
        KIND: services.training.perform,
        BATCH_KIND: services.batch_scoring.perform,
        COMPARISON_KIND: services.comparisons.perform,
    }


def _create_services(settings: Settings, changes: Changes, pool: Pool) -> Services:
    database = Database(settings)
    database.migrate()
    blobs = Blobs(settings)
    tables = Datasets(database, blobs)
    registry = Registry(database, blobs, changes)
    queue = Jobs(database, settings)
    uploads = Uploads(tables, blobs, pool)
    scored = Batches(database, blobs)
    download = PREFIX + batches.DOWNLOAD
    log = Decisions(open_log(settings)) if settings.decision_log else None
    history = History.open(settings) if settings.decision_log else None
    api_keys = Keys(database, changes, settings)
    return Services(
        settings=settings,
        database=database,
        spool=Spool(settings.folder("spool")),
        keys=api_keys,
        sessions=Sessions(database, api_keys),
        audit=Audit(database),
        transfers=Transfers(registry, blobs, pool),
        datasets=tables,
        registry=registry,
        jobs=queue,
        uploads=uploads,
        training=Training(tables, uploads, registry, queue, blobs, pool, history),
        shadows=Shadows(registry, pool, settings.decision_log),
        evaluation=Evaluation(tables, registry, pool),
        advice=Advice(tables, registry, pool),
        comparisons=Comparisons(database, tables, registry, queue, pool),
        batches=scored,
        batch_scoring=BatchScoring(database, tables, registry, scored, queue, pool, download),
        decisions=log,
        labelling=Labelling(Outcomes(log.file), registry) if log else None,
        versions=LoadedVersions(registry, changes),
        workshop=pool,
        metrics=Metrics(settings.folder("run", "metrics")),
        monitoring=Monitoring(
            registry, pool, Gauges(settings.folder("run", "gauges")), has_log=settings.decision_log
        ),
    )


async def _answer_problem(request: Request, error: Exception) -> Response:
    status, headers, body = problem(error, request.scope["path"])
    response = Response(body, status)
    response.raw_headers = headers
    return response
