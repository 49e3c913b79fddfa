"""The names that a bot knows, and which skill each row of a lesson belongs to."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from everlearn.dialogues import Dialogue
from everlearn.errors import DataError, UsageError, unknown
from everlearn.examples import Example, check_text

Kind = Literal["skill", "intent", "slot"]
KINDS: tuple[Kind, ...] = ("skill", "intent", "slot")


@dataclass(frozen=True)
class Edit:
    """A name of a skill, or within one, and what it becomes. None forgets it."""

    kind: Kind
    skill: str
    old: str
    new: str | None = None

    def applied_to(self, name: str) -> str | None:
        return self.new if name == self.old else name


@dataclass(frozen=True)
class Skill:
    name: str
    intents: tuple[str, ...] = ()
    slots: tuple[str, ...] = ()
    dialogue: bool = False
    """Whether it was taught dialogues, and so can reply."""

    @property
    def understands(self) -> bool:
        return bool(self.intents or self.slots) or not self.dialogue

    def with_examples(self, examples: Sequence[Example]) -> "Skill":
        intents = (example.intent for example in examples if example.intent is not None)
        slots = (slot.name for example in examples for slot in example.slots or ())
        return replace(self, intents=_merged(self.intents, intents), slots=_merged(self.slots, slots))

    def names(self, kind: Kind) -> tuple[str, ...]:
        return {"skill": (self.name,), "intent": self.intents, "slot": self.slots}[kind]

    def edited(self, edit: Edit) -> "Skill | None":
        if edit.skill != self.name:
            return self
        if edit.kind == "skill":
            return None if edit.new is None else replace(self, name=edit.new)
        names = tuple(filter(None, map(edit.applied_to, self.names(edit.kind))))
        return replace(self, intents=names) if edit.kind == "intent" else replace(self, slots=names)

    def to_json(self) -> dict[str, Any]:
        row = {"skill": self.name, "intents": list(self.intents), "slots": list(self.slots)}
        return row | {"dialogue": True} if self.dialogue else row

    @classmethod
    def from_json(cls, row: Mapping[str, Any]) -> "Skill":
        return cls(row["skill"], tuple(row["intents"]), tuple(row["slots"]), row.get("dialogue", False))


def _merged(old: Iterable[str], new: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*old, *new)))


def assign_skills(
    rows: Iterable[tuple[str, Example]], skills: Iterable[Skill], given: str | None, *, replacing: bool
) -> dict[str, list[Example]]:
    """Group distinct rows by the skill given, or the one that has their intent, or the one they came with."""
    if given is not None:
        check_text(given, "The skill's name")
    owners: dict[str | None, list[str]] = {}
    for skill in skills:
        for intent in skill.intents:
            owners.setdefault(intent, []).append(skill.name)
    assigned: dict[str, dict[Example, None]] = {}
    for fallback, example in rows:
        owner, *others = [given] if given else owners.get(example.intent, [fallback])
        if others:
            raise ambiguous(example.intent, [owner, *others])
        if replacing and owner not in (given, fallback):
            raise UsageError(
                f"The intent {example.intent!r} belongs to {owner!r}, not to {fallback!r}. "
                "Name the skill to replace with --skill."
            )
        assigned.setdefault(owner, {})[example] = None
    return {skill: list(examples) for skill, examples in assigned.items()}


def assign_dialogues(rows: Iterable[tuple[str, Dialogue]], given: str | None) -> dict[str, list[Dialogue]]:
    """Group distinct dialogues by the skill given, or the one they came with."""
    if given is not None:
        check_text(given, "The skill's name")
    assigned: dict[str, dict[Dialogue, None]] = {}
    for fallback, dialogue in rows:
        assigned.setdefault(given or fallback, {})[dialogue] = None
    for skill, dialogues in assigned.items():
        if not any(dialogue.answered for dialogue in dialogues):
            raise DataError(f'No turn of {skill!r} has a "system" reply to learn from. Add the replies.')
    return {skill: list(dialogues) for skill, dialogues in assigned.items()}


def ambiguous(name: str | None, skills: Sequence[str]) -> UsageError:
    return UsageError(f"{name!r} is in several skills: {', '.join(skills)}. Choose one with --skill.")


def plan_edit(
    skills: Sequence[Skill], kinds: Sequence[Kind], old: str, new: str | None, within: str | None
) -> Edit:
    """Find the one thing that a name means, and check that the new name is free."""
    searched = [skill for skill in skills if within in (None, skill.name)]
    found = [(kind, skill) for kind in kinds for skill in searched if old in skill.names(kind)]
    if not found:
        choices = dict.fromkeys(name for kind in kinds for skill in searched for name in skill.names(kind))
        raise unknown(" or ".join(kinds), old, choices)
    if len(holders := list(dict.fromkeys(skill.name for _, skill in found))) > 1:
        raise ambiguous(old, holders)
    if len(found) > 1:
        raise UsageError(
            f"{old!r} names more than one thing. Choose with --kind {' or '.join(k for k, _ in found)}."
        )
    kind, skill = found[0]
    if new is not None:
        check_text(new, "The new name")
        if any(new in other.names(kind) for other in (skills if kind == "skill" else [skill])):
            raise UsageError(f"The {kind} {new!r} exists already. Choose another name, or forget it first.")
    elif len(skill.intents + skill.slots) == 1:  # A skill goes with the last thing that it knows.
        return Edit("skill", skill.name, skill.name)
    return Edit(kind, skill.name, old, new)
