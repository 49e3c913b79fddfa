"""Listening, and serving until a signal comes."""

import asyncio
import socket
from collections.abc import Callable
from pathlib import Path

import uvicorn

from everlearn.errors import UsageError
from everlearn.server.app import make_app
from everlearn.server.guard import is_loopback
from everlearn.server.options import Options
from everlearn.server.service import Service

_SECONDS_TO_FINISH_REQUESTS = 5
_BACKLOG = 2048


def serve(bot: Path, options: Options, announce: Callable[[str], None]) -> None:
    """`announce` is given the server's URL once the bot is loaded."""
    token = options.token
    if token is not None and not (token and token.isascii() and token.isprintable() and " " not in token):
        raise UsageError("The token must be ASCII letters, digits or punctuation, with no spaces.")
    service = Service(bot, options)
    # An access log would hold `?token=`, and so would the log of a WebSocket's handshake.
    config = uvicorn.Config(
        make_app(service),
        access_log=False,
        ws="none",
        log_level="warning",
        lifespan="on",
        proxy_headers=False,
        server_header=False,
        backlog=_BACKLOG,
        timeout_graceful_shutdown=_SECONDS_TO_FINISH_REQUESTS,
    )
    with _listener(options) as listener, asyncio.Runner(loop_factory=config.get_loop_factory()) as runner:
        runner.run(service.workers.start())
        address, port = listener.getsockname()[:2]
        announce(f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}")
        runner.run(uvicorn.Server(config).serve([listener]))


def _listener(options: Options) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(options.host, options.port, type=socket.SOCK_STREAM)[0]
        if options.token is None and not is_loopback(str(address[0])):
            raise UsageError(
                f"Other machines could reach {options.host} and change the bot. "
                "Give --token, or set EVERLEARN_TOKEN."
            )
        listener = socket.create_server(address, family=family, backlog=_BACKLOG)
    except (OSError, UnicodeError) as error:
        raise UsageError(
            f"Cannot listen on {options.host}:{options.port}: {error}. Choose another --host or --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
