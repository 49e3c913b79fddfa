"""The names that a bot knows, and which skill each row of a lesson belongs to."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from everlearn.errors import UsageError
from everlearn.examples import Example


@dataclass(frozen=True)
class Skill:
    name: str
    intents: tuple[str, ...] = ()
    slots: tuple[str, ...] = ()

    def with_examples(self, examples: Sequence[Example]) -> "Skill":
        intents = (example.intent for example in examples if example.intent is not None)
        slots = (slot.name for example in examples for slot in example.slots or ())
        return Skill(self.name, _merged(self.intents, intents), _merged(self.slots, slots))

    def to_json(self) -> dict[str, Any]:
        return {"skill": self.name, "intents": list(self.intents), "slots": list(self.slots)}

    @classmethod
    def from_json(cls, row: Mapping[str, Any]) -> "Skill":
        return cls(row["skill"], tuple(row["intents"]), tuple(row["slots"]))


def _merged(old: Iterable[str], new: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*old, *new)))


def assign_skills(
    rows: Iterable[tuple[str, Example]], skills: Iterable[Skill], *, replace: bool
) -> list[tuple[str, Example]]:
    """Send each row to the skill that has its intent, or else to the skill that it came paired with."""
    owners: dict[str | None, list[str]] = {}
    for skill in skills:
        for intent in skill.intents:
            owners.setdefault(intent, []).append(skill.name)
    assigned = []
    for fallback, example in rows:
        owner, *others = owners.get(example.intent, [fallback])
        if others:
            raise ambiguous(example.intent, [owner, *others])
        if replace and owner != fallback:
            raise UsageError(
                f"The intent {example.intent!r} belongs to {owner!r}, not to {fallback!r}. "
                "Name the skill to replace with --skill."
            )
        assigned.append((owner, example))
    return assigned


def ambiguous(name: str | None, skills: Sequence[str]) -> UsageError:
    return UsageError(f"{name!r} is in several skills: {', '.join(skills)}. Choose one with --skill.")
