"""Prometheus metrics. No label holds anything that a client wrote."""

import time

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from everlearn.server.inbox import Inbox
from everlearn.server.workers import Workers

_BUCKETS = (0.001, 0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30)


class Metrics:
    def __init__(self, workers: Workers, inbox: Inbox) -> None:
        self.registry = registry = CollectorRegistry()
        self.requests = Histogram(
            "everlearn_request_seconds",
            "Time to answer a request.",
            ["route", "status"],
            buckets=_BUCKETS,
            registry=registry,
        )
        self.utterances = Counter(
            "everlearn_utterances", "Utterances of live traffic.", ["outcome"], registry=registry
        )
        self.duckling_misses = Counter(
            "everlearn_duckling_misses", "Parses that went without Duckling's entities.", registry=registry
        )
        for name, meaning, read in (
            ("version", "The version that answers.", lambda: workers.serving.version),
            ("stale", "1 while the version on disk cannot be loaded.", lambda: bool(workers.problem)),
            ("workers", "Processes that answer.", lambda: len(workers)),
            ("inbox_texts", "Texts in the inbox.", lambda: len(inbox)),
        ):
            Gauge(f"everlearn_{name}", meaning, registry=registry).set_function(read)


class Timing:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._requests = app, metrics.requests

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, status = time.perf_counter(), None

        async def noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        await self._app(scope, receive, noting_status)
        if status:
            route = getattr(scope.get("route"), "path", "other")
            self._requests.labels(route, status).observe(time.perf_counter() - started)
