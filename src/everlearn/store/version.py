"""What one version of a bot knows, and where its files are."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from typing import Any

from everlearn.catalog import Skill
from everlearn.pretrained import Pretrained

WRONG_SHAPE = (LookupError, TypeError, ValueError, AttributeError, OverflowError)
"""What Python raises when a file has the right hash, yet does not hold what it should."""


@dataclass(frozen=True)
class Part:
    """One method's share of a bot."""

    method: str
    model: Pretrained | None
    settings: Mapping[str, Any]
    files: Mapping[str, str]
    """The method's name for each file, and the object that holds it."""

    @classmethod
    def from_json(cls, row: Mapping[str, Any]) -> Part:
        model = row["model"] and Pretrained(**row["model"])
        return cls(row["method"], model, dict(row["settings"]), dict(row["files"]))


@dataclass(frozen=True)
class Batch:
    """The rows that one lesson gave one skill."""

    lesson: int
    skill: str
    role: str
    file: str


@dataclass(frozen=True)
class Kept:
    """The examples of a bot that was told to keep them."""

    batches: tuple[Batch, ...] = ()
    incomplete: tuple[str, ...] = ()
    """The skills that had lessons before it was told so."""

    @classmethod
    def from_json(cls, row: Mapping[str, Any]) -> Kept:
        return cls(tuple(Batch(**batch) for batch in row["batches"]), tuple(row["incomplete"]))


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
    lexicons: Mapping[str, str] = field(default_factory=dict)
    """For each skill that has a lexicon, the object that holds it."""
    kept: Kept | None = None

    def answering_objects(self) -> set[str]:
        """All but the kept examples, which nothing reads until they are asked for."""
        return {name for part in self.parts.values() for name in part.files.values()} | {
            *self.lexicons.values()
        }

    def object_names(self) -> set[str]:
        return self.answering_objects() | {batch.file for batch in (self.kept or Kept()).batches}

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"skills": [skill.to_json() for skill in self.skills]}

    @classmethod
    def from_json(cls, row: Mapping[str, Any]) -> Version:
        """Format 1 has no lexicons and no kept examples. A wrong shape raises one of `WRONG_SHAPE`."""
        version = cls(
            dict(row["change"]),
            tuple(map(Skill.from_json, row["skills"])),
            {role: Part.from_json(part) for role, part in row["parts"].items()},
            int(row["number"]),
            None if row["parent"] is None else int(row["parent"]),
            row["created"],
            dict(row.get("lexicons", {})),
            Kept.from_json(row["kept"]) if row.get("kept") else None,
        )
        texts = [
            version.created,
            *version.object_names(),
            *(n for skill in version.skills for n in skill.all_names),
        ]
        for part in version.parts.values():
            texts += [part.method, *(vars(part.model).values() if part.model else ())]
        if set(map(type, texts)) != {str}:
            raise TypeError("A name is not text.")
        return version
