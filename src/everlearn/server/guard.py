"""What a request must pass before it reaches a route."""

import asyncio
import hmac
import ipaddress
import re

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from everlearn.server.failures import RequestError, explained
from everlearn.server.responses import failure_response

_MEBIBYTE = 2**20
_USUAL_LIMIT = 1 * _MEBIBYTE
_TAKE_FILES = ("learn-file", "table", "evaluate", "convert", "reply")
_LIMITS = {f"/api/{route}": 32 * _MEBIBYTE for route in _TAKE_FILES}
# These tell nothing about the bot, except /model/parse, which looks for the token in its body too.
_OPEN_PATH = re.compile(r"/(|version|docs|openapi\.json|console/.*|model/parse)")


class Guard:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request = Request(scope)
        try:
            if self._token is None:
                _check_host(request)
            if request.method not in ("GET", "HEAD"):
                _check_origin(request)
            if not _OPEN_PATH.fullmatch(scope["path"]):
                check_token(request, self._token)
            await self._app(scope, _limited(request, receive), send)
        except ClientDisconnect:
            pass
        except (Exception, asyncio.CancelledError) as error:
            await failure_response(explained(error))(scope, receive, send)


def check_token(request: Request, token: str | None, in_body: object = None) -> None:
    if token is None:
        return
    scheme, _, in_header = request.headers.get("authorization", "").partition(" ")
    for given in (in_body, scheme.lower() == "bearer" and in_header, request.query_params.get("token")):
        if isinstance(given, str) and given.isascii() and hmac.compare_digest(given, token):
            return
    raise RequestError(401, "The token is missing or wrong. Send it as `Authorization: Bearer TOKEN`.")


def _check_host(request: Request) -> None:
    """Another site can point its own name at this machine, and a browser then treats the two as one."""
    name = re.sub(r":\d+$", "", request.headers.get("host", "localhost")).strip("[]").lower()
    if name != "localhost" and not is_loopback(name):
        raise RequestError(403, "Call this server as localhost or 127.0.0.1, or start it with --token.")


def is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return False


def _check_origin(request: Request) -> None:
    """Browsers say where a request comes from, and pages cannot alter that. Other clients say nothing."""
    headers = request.headers
    if site := headers.get("sec-fetch-site"):
        is_own = site in ("same-origin", "none")
    else:
        is_own = "origin" not in headers or headers["origin"].partition("://")[2] == headers.get("host")
    if not is_own:
        raise RequestError(403, "Pages of other sites may not use this server.")


def _limited(request: Request, receive: Receive) -> Receive:
    limit, received = _LIMITS.get(request.scope["path"], _USUAL_LIMIT), 0
    complaint = f"The body is too large. This route takes up to {limit // _MEBIBYTE} MiB."
    if int(request.headers.get("content-length", 0)) > limit:
        raise RequestError(413, complaint)

    async def counting() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        if received > limit:  # While it reads a body, FastAPI lets only this kind of error through.
            raise HTTPException(413, complaint)
        return message

    return counting
