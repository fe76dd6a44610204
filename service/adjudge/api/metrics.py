"""`/metrics`"""

import asyncio

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from adjudge.api.context import Using
from adjudge.api.problems import documented

router = APIRouter(tags=["health"], responses=documented())


@router.get("/metrics", response_class=PlainTextResponse)
async def get_metrics(using: Using) -> PlainTextResponse:
    """Requests, latency, decisions, drift and performance, for Prometheus."""
    gauges = await asyncio.to_thread(using.monitoring.exposition)
    return PlainTextResponse(
        using.metrics.exposition() + gauges, media_type=CONTENT_TYPE_PLAIN_0_0_4
    )
