"""What a lesson did."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Lesson:
    version: int
    method: str
    skills: Mapping[str, int]
    """How many distinct examples each skill was taught."""
    seconds: float
    warnings: Sequence[str]

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"examples": sum(self.skills.values())}
