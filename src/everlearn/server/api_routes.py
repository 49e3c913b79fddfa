"""everlearn's own routes. None takes a path, a model or a setting from the client."""

import asyncio
import json
import re
from collections.abc import Sequence
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from everlearn.bot import Bot
from everlearn.changes import describe_change, history_row
from everlearn.errors import DataError
from everlearn.formats import Format
from everlearn.server import jobs
from everlearn.server.inbox import outcome_of
from everlearn.server.responses import Json, documented
from everlearn.server.service import Service

_MOST_TEXTS = 1000
_MOST_SAMPLES = 100  # Parses wait while they are written.
_LONGEST_NAME = 200
_NOT_IN_A_NAME = re.compile(r"[/\\:\x00-\x1f\ud800-\udfff]|^\.*$")

_GUESS = {"intent": "book_flight", "skill": "travel", "confidence": 0.97}
_SLOT = {"name": "city", "start": 7, "end": 11}
_EXAMPLE = {"text": "fly to Oslo", "intent": "book_flight", "slots": [_SLOT]}
_PARSE = {"text": "fly to Oslo", **_GUESS, "ranking": [_GUESS], "slots": [_SLOT | {"value": "Oslo"}]}
_TABLE = {"kb": [{"name": "Casa Lupe", "area": "north"}]}
_LESSON = {"version": 4, "method": "feature-replay", "skills": {"travel": 1}, "seconds": 0.8, "warnings": []}


async def _file(
    name: Annotated[str, Query(description="The file's name, whose suffix tells its format.")],
    request: Request,
) -> jobs.Upload:
    return _upload(name, await request.body())


File = Annotated[jobs.Upload, Depends(_file)]


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class _Question(_Body):
    skill: str | None = Field(None, description="Answer within this skill.")
    live: bool = Field(True, description="False keeps a trial out of the inbox and the counts.")


class OneText(_Question):
    text: str = Field(examples=["fly to Oslo"])


class ManyTexts(_Question):
    texts: list[str] = Field(max_length=_MOST_TEXTS, examples=[["fly to Oslo"]])


class Examples(_Body):
    examples: list[dict[str, Any]] = Field(min_length=1, examples=[[_EXAMPLE]], description="Or dialogues.")
    skill: str | None = Field(None, description="The skill of every row.")
    default_skill: str = Field("default", description="Otherwise, the skill of rows with no known intent.")
    replace: bool = Field(False, description="Make the lesson the whole of its skill.")


class Target(_Body):
    version: int | None = Field(None, examples=[3], description="By default, the current version's parent.")


class Forgotten(_Body):
    skill: str | None = Field(None, description="The skill to forget, or to look in.")
    intent: str | None = Field(None, examples=["book_flight"])
    slot: str | None = None


class Sampling(_Body):
    skill: str = Field(examples=["travel"])
    n: int = Field(10, ge=1, le=_MOST_SAMPLES)
    seed: int = 0


class Texts(_Body):
    texts: list[str] = Field(examples=[["will it rain"]])


def answering_routes(service: Service) -> APIRouter:
    routes = APIRouter(prefix="/api", tags=["Answering"])

    async def parsed(texts: Sequence[str], question: _Question) -> tuple[list[dict[str, Any]], list[str]]:
        parses, warnings = await service.parse_many(texts, question.skill)
        for result in parses if question.live else ():
            service.note(result.text, outcome_of(result))
        return [result.to_json() for result in parses], warnings

    @routes.post("/parse", openapi_extra=documented(_PARSE))
    async def parse(body: OneText) -> Json:
        """The intent and slots of one utterance, as `everlearn parse --json` prints them."""
        (result,), warnings = await parsed([body.text], body)
        return Json(jobs.with_warnings(result, warnings))

    @routes.post("/parse-many", openapi_extra=documented({"parses": [_PARSE]}))
    async def parse_many(body: ManyTexts) -> Json:
        """One parse for each of up to 1,000 utterances, in order."""
        results, warnings = await parsed(body.texts, body)
        return Json(jobs.with_warnings({"parses": results}, warnings))

    question = _TABLE | {"turns": [{"user": "somewhere to eat in the north?"}]}
    answer = {"reply": "Casa Lupe is in the north.", "skill": "dining"}

    @routes.post("/reply", openapi_extra=documented(answer, question))
    async def reply(request: Request) -> Json:
        """Answer a dialogue's last turn, which has no `system`. `skill` is optional."""
        return Json(await service.workers.run(jobs.reply, await request.body()))

    @routes.post("/sample", openapi_extra=documented({"examples": [_EXAMPLE]}))
    async def sample(body: Sampling) -> Json:
        """Examples that a pcll bot writes itself."""
        return Json({"examples": await service.workers.run(jobs.sample, body.skill, body.n, body.seed)})

    return routes


def file_routes(service: Service) -> APIRouter:
    """The body is a file, and nothing of it is kept."""
    routes = APIRouter(prefix="/api", tags=["Files"])

    @routes.post("/table", openapi_extra=documented(_TABLE, b""))
    async def table(file: File) -> Response:
        """Turn a file into the `kb` of a dialogue."""
        return Response(await service.errands.run(jobs.table_rows, file), media_type=Json.media_type)

    @routes.post("/evaluate", openapi_extra=documented({"examples": 20, "accuracy": 95.0}, b""))
    async def evaluate(file: File, skill: str | None = None) -> Json:
        """Score the bot on a file, as `everlearn evaluate --json` does."""
        return Json(await service.errands.run(jobs.evaluate, file, skill))

    converted = {"text": "text,intent\nfly to Oslo,book_flight\n", "dropped": []}

    @routes.post("/convert", openapi_extra=documented(converted, b""))
    async def convert(file: File, to: Format = "jsonl") -> Json:
        """A file in another format, and what that cannot hold."""
        return Json(await service.errands.run(jobs.convert, file, to))

    return routes


def teaching_routes(service: Service) -> APIRouter:
    routes = APIRouter(prefix="/api", tags=["Teaching"])

    @routes.post("/learn", openapi_extra=documented(_LESSON))
    async def learn(body: Examples) -> Json:
        """Teach a lesson. The report comes once the new version answers."""
        lines = "".join(json.dumps(row) + "\n" for row in body.examples)
        upload = _upload(f"{body.default_skill}.jsonl", lines.encode())
        report = await service.teacher.learn(upload, body.skill, body.replace)
        service.inbox.discard(row["text"] for row in body.examples if isinstance(row.get("text"), str))
        return Json(report)

    @routes.post("/learn-file", openapi_extra=documented(_LESSON, b""))
    async def learn_file(file: File, skill: str | None = None, replace: bool = False) -> Json:
        """Teach the file that is the body, as `everlearn learn` would."""
        return Json(await service.teacher.learn(file, skill, replace))

    forgotten = {"version": 5, "action": "forget", "kind": "intent", "skill": "travel", "old": "book_flight"}

    @routes.post("/forget", openapi_extra=documented(forgotten))
    async def forget(body: Forgotten) -> Json:
        """Never predict a skill, an intent or a slot again. The reply comes once the new version answers."""
        return Json(await service.teacher.forget(body.skill, body.intent, body.slot))

    @routes.post("/rollback", openapi_extra=documented({"version": 3}))
    async def rollback(body: Target) -> Json:
        """Make another version current. The reply comes once it answers."""
        return Json({"version": await service.teacher.rollback(body.version)})

    @routes.get("/inbox", openapi_extra=documented({"groups": [[_PARSE | {"count": 2}]]}))
    async def inbox() -> Json:
        """Refused and unsure utterances, grouped by likeness. It is empty without `--inbox`."""
        return Json({"groups": await service.inbox_groups()})

    @routes.post("/inbox/dismiss", openapi_extra=documented({"texts": 0}))
    async def dismiss(body: Texts) -> Json:
        """Take texts out of the inbox, and count what is left."""
        service.inbox.discard(body.texts)
        return Json({"texts": len(service.inbox)})

    return routes


def describing_routes(service: Service) -> APIRouter:
    routes = APIRouter(prefix="/api", tags=["Looking"])
    running = {"state": "running", "activity": "Reading", "done": 40, "total": 60}
    state = {"bot": "mybot", "version": 3, "problem": None, "inbox": {"size": 0, "texts": 0}}

    @routes.get("/status", openapi_extra=documented(state | {"lesson": running}))
    async def status() -> Json:
        """`problem` says why the version on disk does not answer. `lesson` is the running or the last one:
        `running` with its progress, `done` with its `report`, or `failed` with a `message`."""
        return Json(
            {
                "bot": service.name,
                "version": service.workers.serving.version,
                "problem": service.workers.problem,
                "inbox": {"size": service.inbox.size, "texts": len(service.inbox)},
                "lesson": service.teacher.lesson,
            }
        )

    skill = {"skill": "travel", "intents": ["book_flight"], "slots": ["city"]}

    @routes.get("/skills", openapi_extra=documented({"skills": [skill]}))
    async def skills() -> Json:
        """The skills of the version that answers."""
        return Json({"skills": service.workers.serving.skills})

    pair = {"skill": "cards", "intent": "block", "other_skill": "bank", "other_intent": "freeze"}

    @routes.get("/collisions", openapi_extra=documented({"collisions": [pair | {"overlap": 0.9}]}))
    async def collisions() -> Json:
        """Intents that are hard to tell apart, or null if the bot's method cannot say."""
        return Json({"collisions": await service.errands.run(jobs.collisions)})

    version = {"version": 1, "current": True, "parent": None, "summary": "learn travel (60 examples)"}

    @routes.get("/history", openapi_extra=documented({"versions": [version]}))
    async def history() -> Json:
        """Every version, oldest first, as `everlearn history --json` prints them, with a `summary`."""
        return Json({"versions": await asyncio.to_thread(_history, Bot(service.bot))})

    return routes


def _history(bot: Bot) -> list[dict[str, Any]]:
    current = bot.latest_on_disk()
    return [history_row(v, current) | {"summary": describe_change(v.change)} for v in bot.history()]


def _upload(name: str, content: bytes) -> jobs.Upload:
    if _NOT_IN_A_NAME.search(name) or len(name.encode()) > _LONGEST_NAME:
        raise DataError(
            f"The name of a file, or of a default skill, must be under {_LONGEST_NAME} bytes "
            "and hold no slash or colon."
        )
    return jobs.Upload(name, content)
