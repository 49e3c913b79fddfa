"""A child process of the server: it runs batches of jobs on one bot until its input closes.

Pickles pass only between a server and its own children.
"""

import logging
import os
import pickle
import signal
import socket
import struct
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from everlearn.bot import Bot
from everlearn.progress import Progress
from everlearn.server import failures

LENGTH = struct.Struct("!Q")
FORK = "fork"
"""Asks for a twin that serves the socket that was handed over."""
_SECONDS_BETWEEN_REPORTS = 0.1


@dataclass(frozen=True)
class Report:
    activity: str
    done: int
    total: int


class Context(Progress):
    """What a job works with. The server hears of its progress."""

    def __init__(self, bot: Bot, output: BinaryIO) -> None:
        self.bot, self.output = bot, output
        self.warnings: list[str] = []
        """Those of the current job. They may quote users' text, so they go to the client and to no log."""

    def start(self, activity: str, total: int) -> None:
        self._activity, self._total, self._done, self._next_report = activity, total, 0, 0.0
        self.advance(0)

    def advance(self, units: int = 1) -> None:
        self._done += units
        if time.monotonic() >= self._next_report:
            self.send(Report(self._activity, self._done, self._total))
            self._next_report = time.monotonic() + _SECONDS_BETWEEN_REPORTS

    def send(self, message: object) -> None:
        self.output.write(framed(message))
        self.output.flush()


type Job = tuple[Callable[..., Any], tuple[Any, ...]]
"""A function of a `Context`, and its other arguments."""


class _WarningKeeper(logging.Handler):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context

    def emit(self, record: logging.LogRecord) -> None:
        if record.name == failures.logger.name:
            print(record.getMessage(), file=sys.stderr)
        else:
            self._context.warnings.append(record.getMessage())


def framed(message: object) -> bytes:
    data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return LENGTH.pack(len(data)) + data


def can_fork() -> bool:
    """Only on Linux, and only while no library has started a thread, as PyTorch does."""
    return len(list(Path("/proc/self/task").glob("*"))) == 1


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # After Ctrl-C the server still finishes its requests.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # So that a lesson clears up after itself.
    bot, *handover = sys.argv[1:]
    context = Context(Bot(bot), os.fdopen(os.dup(sys.stdout.fileno()), "wb"))
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # What a library prints must not get among the frames.
    logging.getLogger("everlearn").addHandler(_WarningKeeper(context))
    _serve(context, sys.stdin.buffer, socket.socket(fileno=int(handover[0])) if handover else None)


def _serve(context: Context, source: BinaryIO, handover: socket.socket | None) -> None:
    with suppress(ConnectionError), context.output:
        while header := source.read(LENGTH.size):
            message = pickle.loads(source.read(*LENGTH.unpack(header)))
            if message != FORK:
                context.send([_outcome(context, job) for job in message])
            elif handover:
                with suppress(OSError):  # The server then finds the twin's socket closed.
                    _fork(context, handover)
    if handover and sys.platform == "linux":
        with suppress(ChildProcessError):
            os.wait()  # For every twin, since SIGCHLD is ignored. An orphan could stay a zombie.


def _fork(context: Context, handover: socket.socket) -> None:
    """A twin shares the loaded bot's memory, and so the processor's cache, and is ready at once."""
    if sys.platform != "linux":
        raise OSError("Only Linux forks.")
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    _, (descriptor,), _, _ = socket.recv_fds(handover, 1, 1)
    with socket.socket(fileno=descriptor) as channel:
        if os.fork():
            return
        try:
            for inherited in (handover, context.output):
                inherited.close()
            context.output = channel.makefile("wb")
            _serve(context, channel.makefile("rb"), None)
        finally:
            os._exit(0)


def _outcome(context: Context, job: Job) -> Any:
    function, arguments = job
    context.warnings = []
    try:
        return function(context, *arguments)
    except Exception as error:
        return failures.explained(error)
