"""The only wiring: settings in, an ASGI application out."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI
from starlette.types import ASGIApp

from adjudge.api.auditing import Audited
from adjudge.api.auth import PREFIX, Authentication
from adjudge.api.context import Services
from adjudge.api.predict.handler import Predict
from adjudge.api.protocols import mlflow, open_inference
from adjudge.api.routes.batches import DOWNLOAD
from adjudge.api.site import create_api
from adjudge.api.tracing import Tracing
from adjudge.console.site import Console
from adjudge.gauges import Gauges
from adjudge.metrics import Metrics
from adjudge.settings import Settings
from adjudge.storage.blobs import Blobs
from adjudge.storage.changes import Changes
from adjudge.storage.database import Database
from adjudge.storage.log.opening import open_log
from adjudge.storage.spool import Spool
from adjudge.stores.audit import Audit
from adjudge.stores.batches import Batches
from adjudge.stores.datasets import Datasets
from adjudge.stores.jobs import Jobs
from adjudge.stores.keys import Keys
from adjudge.stores.leftovers import sweep_leftovers
from adjudge.stores.log.decisions import Decisions
from adjudge.stores.log.history import History
from adjudge.stores.log.outcomes import Outcomes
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
from adjudge.usecases.training import TRAINING_KIND, Training
from adjudge.usecases.transfers import Transfers
from adjudge.usecases.uploads import Uploads
from adjudge.worker.pool import Pool
from adjudge.worker.runner import Performer, Runner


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
        chores = [
            asyncio.create_task(versions.watch()),
            asyncio.create_task(services.metrics.share()),
            asyncio.create_task(sweep_leftovers(services.database, settings)),
        ]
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

    # From the inside out: a request meets these in the opposite order.
    app: ASGIApp = Audited(create_api(services, lifespan), services.audit)
    protocols = (open_inference.Infer, mlflow.Invocations)
    app = Predict(app, versions, scoring, services.metrics, settings, protocols)
    app = Authentication(app, services.keys, changes)
    app = Console(app, services, scoring)
    return Tracing(app)


def create_runner(settings: Settings) -> Runner:
    """What takes jobs, with no application around it."""
    pool = Pool(settings)
    services = _create_services(settings, Changes(settings.folder("run") / "changes"), pool)
    return Runner(services.jobs, pool, _performers(services))


def _performers(services: Services) -> dict[str, Performer]:
    return {
        TRAINING_KIND: services.training.perform,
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
    download = PREFIX + DOWNLOAD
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
        transfers=Transfers(registry, pool),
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
