"""What a load balancer and Prometheus ask."""

from __future__ import annotations

from fastapi import APIRouter, Request, Response

from service.api.auth import KEYED
from service.api.dependencies import BackendDep
from service.api.metrics import MEDIA_TYPE, Metrics
from service.api.problems import DATABASE_UNAVAILABLE, ApiError, documented
from service.api.schemas import Health

router = APIRouter(tags=["probes"], responses=documented(*DATABASE_UNAVAILABLE))


@router.get("/healthz", summary="Check the service and its database")
def health(backend: BackendDep) -> Health:
    backend.jobs.ping()
    return Health()


@router.get("/readyz", summary="Check that jobs can be stored and sent to workers")
def readiness(backend: BackendDep) -> Health:
    if backend.closing.is_set():
        raise ApiError(503, "stopping", "The service is shutting down.")
    backend.jobs.ping()
    if not backend.dispatcher.broker_answers:
        raise ApiError(503, "broker_unavailable", "The broker does not answer. Jobs are kept, and sent when it does.")
    return Health()


@router.get(
    "/metrics",
    summary="Read the metrics, in Prometheus's text format",
    response_class=Response,
    responses={200: {"content": {"text/plain": {"schema": {"type": "string"}}}}, **KEYED},
)
def read_metrics(request: Request) -> Response:
    metrics: Metrics = request.app.state.metrics
    return Response(metrics.text(), media_type=MEDIA_TYPE)
