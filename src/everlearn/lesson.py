"""What a lesson did. Scores run from 0 to 100."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from everlearn.errors import EverlearnError


@dataclass(frozen=True)
class Effect:
    """The estimated change in an old intent's accuracy, and where most of a loss went."""

    skill: str
    intent: str
    change: float
    lost_to_skill: str | None
    lost_to_intent: str | None


@dataclass(frozen=True)
class Collision:
    """A new intent that is hard to tell from another. `overlap` is 1 where they look the same."""

    skill: str
    intent: str
    other_skill: str
    other_intent: str
    overlap: float


@dataclass(frozen=True)
class Estimates:
    """Made without any test set. A score is None where too few rows could be held out."""

    held_out: int
    accuracy: float | None
    held_out_slots: int
    slot_f1: float | None
    effects: Sequence[Effect]
    collisions: Sequence[Collision]


@dataclass(frozen=True)
class Check:
    """Measured on the user's test examples. `before` is None for a bot that knew nothing."""

    before: Mapping[str, float | None] | None
    after: Mapping[str, float | None]
    loss: float
    """The greatest fall of accuracy, slot F1 and entity F1, on what the bot already knew."""
    max_loss: float

    @property
    def passed(self) -> bool:
        return self.loss <= self.max_loss


@dataclass(frozen=True)
class Lesson:
    version: int | None
    """None if the check failed, so that nothing was committed."""
    method: str
    skills: Mapping[str, int]
    """How many distinct examples or dialogues each skill was taught."""
    seconds: float
    warnings: Sequence[str]
    estimates: Estimates | None
    check: Check | None

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"examples": sum(self.skills.values())}


class CheckFailedError(EverlearnError):
    """A lesson lost too much on the user's test examples. `lesson` is its report."""

    def __init__(self, lesson: Lesson, check: Check) -> None:
        super().__init__(
            f"The lesson loses {check.loss:.1f} points on the check, of {check.max_loss:g} allowed, "
            "so the bot is unchanged. Mend the lesson, or raise --max-loss."
        )
        self.lesson = lesson
