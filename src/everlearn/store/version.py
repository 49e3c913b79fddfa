"""What one version of a bot knows, and where its files are."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from typing import Any

from everlearn.catalog import Skill
from everlearn.pretrained import Pretrained


@dataclass(frozen=True)
class Part:
    """One method's share of a bot."""

    method: str
    model: Pretrained | None
    settings: Mapping[str, Any]
    files: Mapping[str, str]
    """The method's name for each file, and the object that holds it."""

    @classmethod
    def from_json(cls, row: Mapping[str, Any]) -> "Part":
        return cls(row["method"], row["model"] and Pretrained(**row["model"]), row["settings"], row["files"])


@dataclass(frozen=True)
class Version:
    change: Mapping[str, Any]
    """What made this version: an `action` and its particulars."""
    skills: tuple[Skill, ...]
    parts: Mapping[str, Part]
    """At most one for "understanding" and one for "dialogue"."""
    number: int = 0
    parent: int | None = None
    created: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))

    def object_names(self) -> set[str]:
        return {name for part in self.parts.values() for name in part.files.values()}

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"skills": [skill.to_json() for skill in self.skills]}

    @classmethod
    def from_json(cls, row: Mapping[str, Any]) -> "Version":
        skills = tuple(map(Skill.from_json, row["skills"]))
        parts = {kind: Part.from_json(part) for kind, part in row["parts"].items()}
        return cls(row["change"], skills, parts, row["number"], row["parent"], row["created"])
