"""One served bot: everything that the routes share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from everlearn.examples import Parse
from everlearn.server import jobs, likeness
from everlearn.server.duckling import Duckling
from everlearn.server.inbox import DOUBTFUL, Inbox, Outcome, outcome_of
from everlearn.server.metrics import Metrics
from everlearn.server.options import Options
from everlearn.server.processes import Errands
from everlearn.server.teaching import Teacher
from everlearn.server.workers import Workers

_TEXTS_IN_A_JOB = 16


class Service:
    def __init__(self, bot: Path, options: Options) -> None:
        self.bot, self.name, self.token = bot, bot.resolve().name, options.token
        self.workers = Workers(bot, options.workers)
        self.teacher = Teacher(bot, self.workers)
        self.errands = Errands(bot)
        self.inbox = Inbox(options.inbox)
        self.duckling = Duckling(options.duckling) if options.duckling else None
        self.metrics = Metrics(self.workers, self.inbox)

    async def parse_many(self, texts: Sequence[str], skill: str | None) -> tuple[list[Parse], list[str]]:
        """A few at a time, so that other requests get their turns in between."""
        parses, warnings = [], []
        for start in range(0, len(texts), _TEXTS_IN_A_JOB):
            more, warned = await self.workers.run(
                jobs.parse_many, texts[start : start + _TEXTS_IN_A_JOB], skill
            )
            parses += more
            warnings += warned
        return parses, warnings

    def note(self, text: str, outcome: Outcome) -> None:
        """Count an utterance of live traffic, and keep it if it is in doubt."""
        self.metrics.utterances.labels(outcome).inc()
        self.inbox.note(text, outcome)

    async def inbox_groups(self) -> list[list[dict[str, Any]]]:
        """The most asked first, as the bot reads them now. What it has since become sure of leaves."""
        entries = self.inbox.entries()
        parses, _ = await self.parse_many([entry.text for entry in entries], None)
        self.inbox.discard(parse.text for parse in parses if outcome_of(parse) not in DOUBTFUL)
        rows: list[dict[str, Any]] = [
            parse.to_json() | {"count": entry.count}
            for entry, parse in zip(entries, parses, strict=True)
            if outcome_of(parse) in DOUBTFUL
        ]
        places = await self.errands.run(likeness.grouped, [row["text"] for row in rows]) if rows else []
        groups = [sorted((rows[place] for place in group), key=lambda row: -row["count"]) for group in places]
        return sorted(groups, key=lambda group: -sum(row["count"] for row in group))

    async def close(self) -> None:
        await self.workers.stop()
        if self.duckling:
            await self.duckling.close()
