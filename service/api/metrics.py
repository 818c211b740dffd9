"""Prometheus metrics. Those of jobs and workers are the whole deployment's; those of requests, this process's."""

from __future__ import annotations

import time
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from sqlalchemy import func, select
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service.backend import Backend
from service.store.tables import JobRow, JobState, now
from worker.roster import CPU, GPU

MEDIA_TYPE = "text/plain; version=0.0.4"
_METHODS = ("GET", "HEAD", "POST", "DELETE")


class Metrics:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._registry = registry = CollectorRegistry()
        self._requests = Counter("gradmend_requests", "Requests.", ["method", "route", "status"], registry=registry)
        self._seconds = Histogram(
            "gradmend_request_seconds", "Time until the answer began.", ["method", "route"], registry=registry
        )
        registry.register(self)

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def count_request(self, scope: Scope, status: int, seconds: float) -> None:
        # Labels never come from the caller, who could otherwise make any number of series.
        method = scope["method"] if scope["method"] in _METHODS else "other"
        route = getattr(scope.get("route"), "path", "other")
        self._requests.labels(method, route, status).inc()
        self._seconds.labels(method, route).observe(seconds)

    def collect(self) -> Iterator[Metric]:
        with self._backend.database.connect() as connection:
            groups = connection.execute(
                select(JobRow.state, JobRow.verdict, func.count(), func.min(JobRow.created_at)).group_by(
                    JobRow.state, JobRow.verdict
                )
            ).all()
        states = {state.value: sum(group[2] for group in groups if group[0] == state) for state in JobState}
        yield _gauges("gradmend_jobs", "Stored jobs.", "state", states)
        verdicts = {str(verdict): count for _, verdict, count, _ in groups if verdict}
        yield _gauges("gradmend_verdicts", "Stored jobs that are done.", "verdict", verdicts)
        ages = [(now() - oldest).total_seconds() for state, _, _, oldest in groups if state == JobState.QUEUED]
        yield GaugeMetricFamily("gradmend_oldest_queued_seconds", "The oldest queued job's age.", max(ages, default=0))

        dispatcher = self._backend.dispatcher
        yield GaugeMetricFamily("gradmend_broker_up", "1 if the broker answers.", dispatcher.broker_answers)
        if (slots := dispatcher.roll.slots) is not None:
            live = {queue: slots[queue] for queue in (CPU, GPU)}
            yield _gauges("gradmend_worker_slots", "Jobs that the live workers can run at a time.", "queue", live)


class CountRequests:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began, answered = time.monotonic(), False

        async def send_and_count(message: Message) -> None:
            nonlocal answered
            if message["type"] == "http.response.start":
                answered = True
                self._metrics.count_request(scope, message["status"], time.monotonic() - began)
            await send(message)

        try:
            await self._app(scope, receive, send_and_count)
        except Exception:
            if scope["type"] == "http" and not answered:  # the handler of last resort lies outside
                self._metrics.count_request(scope, 500, time.monotonic() - began)
            raise


def _gauges(name: str, description: str, label: str, values: dict[str, int]) -> Metric:
    family = GaugeMetricFamily(name, description, labels=[label])
    for label_value, value in values.items():
        family.add_metric([label_value], value)
    return family
