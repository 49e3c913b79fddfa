"""Four small skills, taught in turn. Their examples and dialogues are model-written and model-labelled."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from everlearn.bot import Bot
from everlearn.dialogues import Dialogue, Turn
from everlearn.errors import UsageError
from everlearn.formats.conversations import read_table
from everlearn.method import small_model
from everlearn.progress import Progress

FOLDER = Path(__file__).parent
SKILLS = ("banking", "travel", "home")
UTTERANCES = (
    "I think someone stole my card",
    "get me a flight to Lisbon on Friday",
    "kitchen lights off please",
)
CHAT = ("Is there a Thai place in the north?", "Can I park there?", "Book it for 3 people at 7:30.")


@dataclass(frozen=True)
class DemoLesson:
    skill: str
    seconds: float
    accuracy: dict[str, float | None]
    """On the test file of each skill learned so far, with no skill given."""


def copy_files(folder: Path) -> list[Path]:
    if folder.exists() and any(folder.iterdir()):
        raise UsageError(f"{folder} is not empty. Give a new folder.")
    folder.mkdir(parents=True, exist_ok=True)
    files = sorted([*FOLDER.glob("*.jsonl"), *FOLDER.glob("*.csv")])
    return [shutil.copyfile(file, folder / file.name) for file in files]


def teach_in_turn(
    bot: Bot, method: str, model: str | None, settings: Mapping[str, Any], progress: Progress
) -> list[DemoLesson]:
    model = model or small_model(method)
    lessons = []
    for count, skill in enumerate(SKILLS, start=1):
        lesson = bot.learn(
            FOLDER / f"{skill}.jsonl", method=method, model=model, settings=settings, progress=progress
        )
        lessons.append(DemoLesson(skill, lesson.seconds, _accuracies(bot, SKILLS[:count])))
    return lessons


def teach_dialogues(bot: Bot, method: str, settings: Mapping[str, Any], progress: Progress) -> DemoLesson:
    lesson = bot.learn(FOLDER / "dining.jsonl", method=method, settings=settings, progress=progress)
    return DemoLesson("dining", lesson.seconds, _accuracies(bot, SKILLS))


def chat(bot: Bot) -> list[Turn]:
    """Over a table whose rows no lesson has seen."""
    table = read_table(FOLDER / "dining.csv")
    turns: list[Turn] = []
    for text in CHAT:
        turns.append(Turn(text, bot.reply(Dialogue([*turns, Turn(text)], table)).reply))
    return turns


def _accuracies(bot: Bot, skills: Sequence[str]) -> dict[str, float | None]:
    return {skill: bot.evaluate(FOLDER / f"{skill}.test.jsonl").accuracy for skill in skills}
