"""The routes, the console and their guards, as one application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException

from everlearn.server.api_routes import answering_routes, describing_routes, file_routes, teaching_routes
from everlearn.server.failures import RequestError
from everlearn.server.guard import Guard
from everlearn.server.metrics import Timing
from everlearn.server.rasa import RASA_VERSION
from everlearn.server.rasa_routes import rasa_routes
from everlearn.server.responses import Json, failure_response
from everlearn.server.service import Service

_CONSOLE = {path.name: path for path in (Path(__file__).parent / "console").iterdir()}
_MEDIA_TYPES = {".css": "text/css", ".html": "text/html", ".js": "text/javascript", ".svg": "image/svg+xml"}
_CONSOLE_HEADERS = {
    # No other site may frame the console to borrow a user's clicks.
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
    "Vary": "Accept",
}


def make_app(service: Service) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        await service.close()

    failure = {"description": "A failure", "content": {"application/json": {"example": _example_failure()}}}
    # FastAPI's own pages of docs would run a script from another site, so the console shows the routes.
    app = FastAPI(
        title="everlearn",
        version=version("everlearn"),
        lifespan=lifespan,
        docs=None,
        default_response_class=Json,
        responses={"4XX": failure},
        exception_handlers={HTTPException: _http_failure, RequestValidationError: _validation_failure},
    )
    for routes in (rasa_routes, answering_routes, teaching_routes, file_routes, describing_routes):
        app.include_router(routes(service))

    @app.get("/metrics", tags=["Looking"], response_class=PlainTextResponse)
    async def metrics() -> Response:
        """Metrics for Prometheus."""
        return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @app.head("/", include_in_schema=False)
    @app.get("/", tags=["Rasa"], response_class=PlainTextResponse, openapi_extra={"security": []})
    async def health(request: Request) -> Response:
        """Rasa's greeting, for health checks. A browser gets the console."""
        if "text/html" in request.headers.get("accept", ""):
            return await console_file("index.html")
        return PlainTextResponse(f"Hello from Rasa: {RASA_VERSION}", headers={"Vary": "Accept"})

    @app.get("/console/{name}", include_in_schema=False)
    async def console_file(name: str) -> Response:
        if name not in _CONSOLE:
            raise HTTPException(404)
        path = _CONSOLE[name]
        return FileResponse(path, headers=_CONSOLE_HEADERS, media_type=_MEDIA_TYPES[path.suffix])

    @app.get("/docs", include_in_schema=False)
    async def docs() -> Response:
        return await console_file("docs.html")

    if service.token:
        document = app.openapi()
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"token": []}]
    app.add_middleware(Guard, token=service.token)
    app.add_middleware(Timing, metrics=service.metrics)
    return app


def _example_failure() -> dict[str, Any]:
    return RequestError(400, "What is wrong, and how to mend it.").to_json()


async def _http_failure(_: Request, error: HTTPException) -> Response:
    response = failure_response(RequestError(error.status_code, error.detail))
    response.headers.update(error.headers or {})
    return response


async def _validation_failure(_: Request, error: RequestValidationError) -> Response:
    first = error.errors()[0]
    if first["type"] == "json_invalid" or first["loc"] == ("body",):
        message = "The body must be a JSON object, sent with `Content-Type: application/json`."
    else:
        message = f"{'.'.join(map(str, first['loc'][1:]))}: {first['msg']}."
    return failure_response(RequestError(400, f"{message} /docs has an example for each route."))
