"""What the server asks of a bot. Each function runs in a child process."""

import json
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from everlearn import conversion
from everlearn.bot import Bot
from everlearn.dialogues import Dialogue, Turn
from everlearn.errors import DataError, EverlearnError
from everlearn.examples import Parse
from everlearn.formats import Format
from everlearn.formats.conversations import read_table
from everlearn.formats.records import DialogueReader
from everlearn.server import rasa
from everlearn.server.child import Context, can_fork
from everlearn.server.failures import RequestError, explained
from everlearn.server.inbox import Outcome, outcome_of
from everlearn.understanding import CollisionFinder

# Every turn of a chat brings the same rows. Through one reader they share a table, and so its index.
_dialogues = DialogueReader()


@dataclass(frozen=True)
class Loaded:
    version: int
    skills: list[dict[str, Any]]
    can_fork: bool


@dataclass(frozen=True)
class Upload:
    name: str
    """With no folder in it."""
    content: bytes


def load(context: Context) -> Loaded:
    """Answer once, so that a version that cannot is found out before any request reaches it."""
    bot = context.bot = Bot.open(context.bot.path)
    if any(skill.understands for skill in bot.skills()):
        rasa.answer(bot, bot.parse("hello"))
    if any(skill.dialogue for skill in bot.skills()):
        bot.reply(Dialogue([Turn("hello")]))
    return Loaded(bot.version, [skill.to_json() for skill in bot.skills()], can_fork())


def parse_for_rasa(context: Context, text: str) -> tuple[dict[str, Any], Outcome]:
    if payload := rasa.decode_payload(text):
        return payload, "payload"
    parse = context.bot.parse(text)
    return with_warnings(rasa.answer(context.bot, parse), context.warnings), outcome_of(parse)


def parse_many(context: Context, texts: Sequence[str], skill: str | None) -> tuple[list[Parse], list[str]]:
    return context.bot.parse_many(texts, skill=skill), context.warnings


def reply(context: Context, body: bytes) -> dict[str, Any]:
    row = json_object(body)
    if not isinstance(skill := row.get("skill"), str | None):
        raise DataError('"skill" must be a name, in quotes.')
    answer = context.bot.reply(_dialogues.read(row), skill=skill)
    return with_warnings(answer.to_json(), context.warnings)


def learn(context: Context, upload: Upload, skill: str | None, replace: bool) -> dict[str, Any]:
    with _saved(upload) as path:
        lesson = context.bot.learn(path, skill=skill, replace=replace, progress=context)
    warnings = dict.fromkeys(_without_folder(w, path) for w in [*context.warnings, *lesson.warnings])
    return lesson.to_json() | {"warnings": list(warnings)}


def forget(context: Context, skill: str | None, intent: str | None, slot: str | None) -> dict[str, Any]:
    version = context.bot.forget(skill=skill, intent=intent, slot=slot)
    return {"version": version.number, **version.change}


def evaluate(context: Context, upload: Upload, skill: str | None) -> dict[str, Any]:
    with _saved(upload) as path:
        scores = context.bot.evaluate(path, skill=skill).to_json()
    return _with_warnings_about(path, scores, context)


def convert(context: Context, upload: Upload, to: Format) -> dict[str, Any]:
    with _saved(upload) as path:
        converted = conversion.convert(path, to)
    return _with_warnings_about(path, vars(converted), context)


def sample(context: Context, skill: str, count: int, seed: int) -> list[dict[str, Any]]:
    return [example.to_json() for example in context.bot.sample(skill, count, seed=seed)]


def collisions(context: Context) -> list[dict[str, Any]] | None:
    """None where the method cannot tell."""
    if not any(skill.intents for skill in context.bot.skills()):
        return []
    method = context.bot.understander
    return list(map(vars, method.collisions())) if isinstance(method, CollisionFinder) else None


def table_rows(context: Context, upload: Upload) -> bytes:
    with _saved(upload) as path:
        rows = read_table(path)
    return json.dumps(_with_warnings_about(path, {"kb": rows}, context)).encode()


@contextmanager
def _saved(upload: Upload) -> Iterator[Path]:
    """Alone in a folder of its own, so that a reader finds nothing beside it."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / upload.name
        path.write_bytes(upload.content)
        try:
            yield path
        except EverlearnError as error:
            raise RequestError(explained(error).status, _without_folder(str(error), path)) from None


def _without_folder(message: str, path: Path) -> str:
    return message.replace(f"{path.parent}{os.sep}", "")


def _with_warnings_about(path: Path, answer: dict[str, Any], context: Context) -> dict[str, Any]:
    return with_warnings(answer, [_without_folder(warning, path) for warning in context.warnings])


def with_warnings(answer: dict[str, Any], warnings: Sequence[str]) -> dict[str, Any]:
    return answer | {"warnings": list(warnings)} if warnings else answer


def json_object(body: bytes) -> dict[str, Any]:
    try:
        row = json.loads(body)
    except ValueError, RecursionError:
        row = None
    if not isinstance(row, dict):
        raise DataError("The body must be a JSON object. /docs has an example for each route.")
    return row
