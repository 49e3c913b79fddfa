"""Three small skills, taught in turn. Their examples are model-written and model-labelled."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from everlearn.bot import Bot
from everlearn.method import small_model
from everlearn.progress import Progress

FOLDER = Path(__file__).parent
SKILLS = ("banking", "travel", "home")
UTTERANCES = (
    "I think someone stole my card",
    "get me a flight to Lisbon on Friday",
    "kitchen lights off please",
)


@dataclass(frozen=True)
class DemoLesson:
    skill: str
    seconds: float
    accuracy: dict[str, float | None]
    """On the test file of each skill learned so far, with no skill given."""


def teach_in_turn(
    bot: Bot, method: str, model: str | None, settings: Mapping[str, Any], progress: Progress
) -> list[DemoLesson]:
    model = model or small_model(method)
    lessons = []
    for count, skill in enumerate(SKILLS, start=1):
        lesson = bot.learn(
            FOLDER / f"{skill}.jsonl", method=method, model=model, settings=settings, progress=progress
        )
        scores = {old: bot.evaluate(FOLDER / f"{old}.test.jsonl").accuracy for old in SKILLS[:count]}
        lessons.append(DemoLesson(skill, lesson.seconds, scores))
    return lessons
