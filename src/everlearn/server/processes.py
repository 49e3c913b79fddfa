"""The server's side of its child processes."""

import asyncio
import os
import pickle
import socket
import sys
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Concatenate

from everlearn.server.child import FORK, LENGTH, Context, Job, Report, framed
from everlearn.server.failures import RequestError

_SECONDS_TO_CLEAR_UP = 2
_NICENESS = 5  # Enough to yield to traffic, and not so much as to starve under it.
# With -P, no module is imported from the working folder, which may be someone else's bot.
_COMMAND = (sys.executable, "-P", "-c", "from everlearn.server.child import main; main()")
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1"}  # A parse is too small to share among several.


class ProcessEndedError(RequestError):
    def __init__(self) -> None:
        super().__init__(503, "The process that held the bot ended, perhaps for lack of memory.")


@dataclass(eq=False)
class Child:
    _output: asyncio.StreamReader
    _input: asyncio.StreamWriter
    _process: asyncio.subprocess.Process | None = None
    """None for a twin, which is its original's to wait for."""
    _handover: socket.socket | None = None

    @classmethod
    async def start(cls, bot: Path, *, answering: bool) -> Child:
        ours, theirs = socket.socketpair() if answering and sys.platform == "linux" else (None, None)
        passed = [theirs.fileno()] if theirs else []
        with theirs or nullcontext():
            process = await asyncio.create_subprocess_exec(
                *_COMMAND,
                *map(str, (bot, *passed)),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                env={**os.environ, **(_ONE_THREAD if answering else {})},
                pass_fds=passed,
            )
        assert process.stdin
        assert process.stdout
        if not answering and sys.platform != "win32":
            os.setpriority(os.PRIO_PROCESS, process.pid, os.nice(0) + _NICENESS)
        return cls(process.stdout, process.stdin, process, ours)

    async def twin(self) -> Child:
        if sys.platform != "linux" or not self._handover:
            raise OSError("This process cannot fork.")
        ours, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(self._handover, [b"."], [theirs.fileno()])
        self._input.write(framed(FORK))
        return Child(*await asyncio.open_connection(sock=ours))

    @property
    def is_alive(self) -> bool:
        return not (self._output.at_eof() or self._input.is_closing())

    def send(self, jobs: Sequence[Job]) -> None:
        self._input.write(framed(jobs))

    async def receive(self, watch: Callable[[Report], None] | None = None) -> list[Any]:
        """A result or a `RequestError` for each job that was sent."""
        try:
            while True:
                (length,) = LENGTH.unpack(await self._output.readexactly(LENGTH.size))
                message = pickle.loads(await self._output.readexactly(length))
                if not isinstance(message, Report):
                    return message
                if watch:
                    watch(message)
        except asyncio.IncompleteReadError, ConnectionError:
            self.dismiss()
            raise ProcessEndedError from None

    async def call(self, job: Job, watch: Callable[[Report], None] | None = None) -> Any:
        self.send([job])
        (outcome,) = await self.receive(watch)
        if isinstance(outcome, RequestError):
            raise outcome
        return outcome

    def dismiss(self) -> None:
        """It ends by itself. An answer that it still owes may be lost."""
        self._input.close()
        if self._handover:
            self._handover.close()

    async def stop(self) -> None:
        self.dismiss()
        if process := self._process:
            with suppress(ProcessLookupError):
                process.terminate()
                try:
                    await asyncio.wait_for(process.wait(), _SECONDS_TO_CLEAR_UP)
                except TimeoutError:
                    process.kill()


class Errands:
    """Slow jobs, one at a time. Each has a process of its own, which yields to those that answer
    and takes its memory with it when it ends."""

    def __init__(self, bot: Path, watch: Callable[[Report], None] | None = None) -> None:
        self._bot, self._watch, self._turn = bot, watch, asyncio.Lock()

    async def run[**Arguments, Result](
        self,
        function: Callable[Concatenate[Context, Arguments], Result],
        *arguments: Arguments.args,
        **_: Arguments.kwargs,
    ) -> Result:
        async with self._turn:
            child = await Child.start(self._bot, answering=False)
            try:
                return await child.call((function, arguments), self._watch)
            finally:
                await child.stop()
