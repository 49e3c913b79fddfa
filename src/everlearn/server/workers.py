"""The processes that answer. A new version gets a new process, so no memory outlives its version."""

import asyncio
import logging
import math
import time
from collections import deque
from collections.abc import Callable, Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any, Concatenate

from everlearn.server import jobs
from everlearn.server.child import Context, Job
from everlearn.server.failures import RequestError, explained
from everlearn.server.processes import Child, ProcessEndedError

logger = logging.getLogger(__name__)

_SECONDS_BETWEEN_LOOKS = 0.1
_SECONDS_BEFORE_RETRY = 10
_SECONDS_AN_IDLE_TWIN_STAYS = 60
_MOST_JOBS_AT_ONCE = 16

type _Waiting = tuple[Job, asyncio.Future[Any]]


class Workers:
    """One process at rest, and twins of it while requests queue."""

    def __init__(self, bot: Path, most: int) -> None:
        self.serving = jobs.Loaded(0, [], can_fork=False)
        self.problem: str | None = None
        """Why the version on disk is not the one that answers."""
        self._bot, self._most = bot, most
        self._children: list[Child] = []
        self._busy: set[Child] = set()
        self._waiting: deque[_Waiting] = deque()
        self._tasks: set[asyncio.Task[None]] = set()
        self._loading = asyncio.Lock()
        self._commit: tuple[int, int] | None = None
        self._retry_at = self._crowded_at = -math.inf

    def __len__(self) -> int:
        return len(self._children)

    async def start(self) -> None:
        await self._load()
        self._spawn(self._supervise())

    async def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        children = {*self._children, *self._busy}
        await asyncio.gather(*self._tasks, *(child.stop() for child in children), return_exceptions=True)

    async def run[**Arguments, Result](
        self,
        function: Callable[Concatenate[Context, Arguments], Result],
        *arguments: Arguments.args,
        **_: Arguments.kwargs,
    ) -> Result:
        # It may meet each dead process in turn, but it may also be what ends them.
        for _attempt in range(self._most + 1):
            if not isinstance(result := await self._enqueue((function, arguments)), ProcessEndedError):
                break
        if isinstance(result, RequestError):
            raise result
        return result

    def _enqueue(self, job: Job) -> asyncio.Future[Any]:
        outcome = asyncio.get_running_loop().create_future()
        self._waiting.append((job, outcome))
        self._dispatch()
        if self._waiting:
            self._crowded_at = time.monotonic()
        return outcome

    def _dispatch(self) -> None:
        for child in self._children:
            if self._waiting and child not in self._busy and child.is_alive:
                share = min(math.ceil(len(self._waiting) / len(self._children)), _MOST_JOBS_AT_ONCE)
                batch = [self._waiting.popleft() for _ in range(share)]
                self._busy.add(child)
                child.send([job for job, _ in batch])
                self._spawn(self._collect(child, batch))

    async def _collect(self, child: Child, batch: list[_Waiting]) -> None:
        try:
            results = await child.receive()
        except RequestError as error:
            results = [error] * len(batch)
        self._busy.remove(child)
        if child not in self._children:
            child.dismiss()
        self._dispatch()
        for waiting, result in zip(batch, results, strict=True):
            _settle(waiting, result)

    async def _supervise(self) -> None:
        while True:
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
            await self.follow()

    async def follow(self) -> None:
        """Answer from the version on disk, if it is sound, with as many processes as the traffic needs."""
        async with self._loading:
            self._drop_the_dead()
            is_new = self._commit_on_disk() != self._commit
            calm_for = 0 if self._waiting else time.monotonic() - self._crowded_at
            if is_new or calm_for > _SECONDS_AN_IDLE_TWIN_STAYS:
                self._keep(1)  # This leaves a core and memory to the new version.
            elif calm_for < _SECONDS_BETWEEN_LOOKS and self.serving.can_fork and 0 < len(self) < self._most:
                with suppress(OSError):
                    self._children.append(await self._children[0].twin())
            if is_new or (time.monotonic() >= self._retry_at if self.problem else not self._children):
                await self._try_to_load()
            while self.problem and self._waiting and not self._children:
                _settle(self._waiting.popleft(), RequestError(503, self.problem))

    def _drop_the_dead(self) -> None:
        """The twins that came after a dead process go with it."""
        self._keep(
            next((place for place, child in enumerate(self._children) if not child.is_alive), len(self))
        )

    async def _try_to_load(self) -> None:
        try:
            await self._load()
        except Exception as error:
            problem = explained(error).message
            if problem != self.problem:
                kept = f"Version {self.serving.version} goes on serving." if self._children else ""
                logger.warning("The bot on disk cannot be loaded: %s %s", problem, kept)
            self.problem, self._retry_at = problem, time.monotonic() + _SECONDS_BEFORE_RETRY

    async def _load(self) -> None:
        self._commit = self._commit_on_disk()
        child = await Child.start(self._bot, answering=True)
        try:
            loaded = await child.call((jobs.load, ()))
        except BaseException:
            await child.stop()
            raise
        self._keep(0)
        self._children.append(child)
        self.serving, self.problem = loaded, None
        self._dispatch()

    def _commit_on_disk(self) -> tuple[int, int] | None:
        """A version's number would not do: a bot that is deployed over another may have the same."""
        try:
            head = (self._bot / "bot.json").stat()
        except OSError:
            return None
        return head.st_ino, head.st_mtime_ns

    def _keep(self, count: int) -> None:
        while len(self._children) > count:
            if (child := self._children.pop()) not in self._busy:
                child.dismiss()

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)


def _settle(waiting: _Waiting, result: Any) -> None:
    _, outcome = waiting
    if not outcome.cancelled():
        outcome.set_result(result)
