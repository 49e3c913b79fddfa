"""Changes to the served bot, one at a time. A change is over once the server answers from it."""

import asyncio
from pathlib import Path
from typing import Any

from everlearn.bot import Bot
from everlearn.server import jobs
from everlearn.server.child import Report
from everlearn.server.failures import RequestError, explained
from everlearn.server.processes import Errands
from everlearn.server.workers import Workers


class Teacher:
    def __init__(self, bot: Path, workers: Workers) -> None:
        self.lesson: dict[str, Any] | None = None
        """The running lesson's progress, or the last one's report or error."""
        self._bot, self._workers = bot, workers
        self._errands, self._changing = Errands(bot, self._watch), asyncio.Lock()

    @property
    def is_teaching(self) -> bool:
        return self.lesson is not None and self.lesson["state"] == "running"

    async def learn(self, upload: jobs.Upload, skill: str | None, replace: bool) -> dict[str, Any]:
        async with self._turn():
            self._watch(Report("Starting", 0, 0))
            try:
                report = await self._errands.run(jobs.learn, upload, skill, replace)
                await self._follow()
            except Exception as error:
                failure = explained(error)
                self.lesson = {"state": "failed", "message": failure.message}
                raise failure from None
            self.lesson = {"state": "done", "report": report}
            return report

    async def forget(self, skill: str | None, intent: str | None, slot: str | None) -> dict[str, Any]:
        async with self._turn():
            change = await self._errands.run(jobs.forget, skill, intent, slot)
            await self._follow()
            return change

    async def rollback(self, version: int | None) -> int:
        async with self._turn():
            target = await asyncio.to_thread(Bot(self._bot).rollback, version)
            await self._follow()
            return target.number

    async def _follow(self) -> None:
        await self._workers.follow()
        if self._workers.problem:
            raise RequestError(503, f"The bot was changed, but cannot be loaded: {self._workers.problem}")

    def _turn(self) -> asyncio.Lock:
        if self._changing.locked():
            raise RequestError(409, "The bot is being changed. Try again when that is done.")
        return self._changing

    def _watch(self, report: Report) -> None:
        self.lesson = {"state": "running", **vars(report)}
