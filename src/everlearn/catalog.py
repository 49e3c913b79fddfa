"""The names that a bot knows, and which skill each row of a lesson belongs to."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from everlearn.dialogues import Dialogue
from everlearn.errors import DataError, UsageError, unknown
from everlearn.examples import Example, Slot, check_name
from everlearn.limits import MAX_INTENTS, MAX_SLOTS_IN_A_SKILL, check_limit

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

    def applied_to_example(self, example: Example) -> Example | None:
        """For an edit of an intent or a slot. An example goes with its intent."""
        if self.kind == "intent":
            if example.intent != self.old:
                return example
            return replace(example, intent=self.new) if self.new else None
        slots = [replace(s, name=name) for s in example.slots or () if (name := self.applied_to(s.name))]
        return replace(example, slots=slots) if example.slots else example


class SlotUse(NamedTuple):
    """A slot in one role and group. A method learns each use as a slot of its own, under its `label`."""

    name: str
    role: str | None = None
    group: str | None = None

    @classmethod
    def of(cls, slot: Slot) -> SlotUse:
        return cls(slot.name, slot.role, slot.group)

    @property
    def label(self) -> str:
        return "\t".join(part or "" for part in self) if self.role or self.group else self.name


@dataclass(frozen=True)
class Skill:
    name: str
    intents: tuple[str, ...] = ()
    slots: tuple[str, ...] = ()
    dialogue: bool = False
    """Whether it was taught dialogues, and so can reply."""
    uses: tuple[SlotUse, ...] = ()
    """Those that have a role or a group."""

    @property
    def all_names(self) -> list[str]:
        return [self.name, *self.intents, *self.slots, *(part for use in self.uses for part in use if part)]

    @property
    def understands(self) -> bool:
        return bool(self.intents or self.slots) or not self.dialogue

    def with_examples(self, examples: Sequence[Example]) -> Skill:
        intents = (example.intent for example in examples if example.intent is not None)
        slots = [slot for example in examples for slot in example.slots or ()]
        return replace(
            self,
            intents=_merged(self.intents, intents),
            slots=_merged(self.slots, (slot.name for slot in slots)),
            uses=_merged(self.uses, (SlotUse.of(slot) for slot in slots if slot.role or slot.group)),
        )

    def names(self, kind: Kind) -> tuple[str, ...]:
        return {"skill": (self.name,), "intent": self.intents, "slot": self.slots}[kind]

    def edited(self, edit: Edit) -> Skill | None:
        if edit.skill != self.name:
            return self
        if edit.kind == "skill":
            return None if edit.new is None else replace(self, name=edit.new)
        names = tuple(filter(None, map(edit.applied_to, self.names(edit.kind))))
        if edit.kind == "intent":
            return replace(self, intents=names)
        uses = (use._replace(name=name) for use in self.uses if (name := edit.applied_to(use.name)))
        return replace(self, slots=names, uses=tuple(uses))

    def edits_of_labels(self, edit: Edit) -> list[Edit]:
        """What an edit is to a method, which knows each use of a slot apart."""
        uses = [use for use in self.uses if edit.kind == "slot" and use.name == edit.old]
        return [
            edit,
            *(replace(edit, old=u.label, new=edit.new and u._replace(name=edit.new).label) for u in uses),
        ]

    def to_json(self) -> dict[str, Any]:
        row: dict[str, Any] = {"skill": self.name, "intents": list(self.intents), "slots": list(self.slots)}
        if self.uses:
            row["slot_uses"] = [use._asdict() for use in self.uses]
        return row | {"dialogue": True} if self.dialogue else row

    @classmethod
    def from_json(cls, row: Mapping[str, Any]) -> Skill:
        uses = tuple(SlotUse(**use) for use in row.get("slot_uses", ()))
        return cls(row["skill"], tuple(row["intents"]), tuple(row["slots"]), row.get("dialogue", False), uses)


def _merged[Item](old: Iterable[Item], new: Iterable[Item]) -> tuple[Item, ...]:
    return tuple(dict.fromkeys((*old, *new)))


def check_labels(skills: Collection[Skill]) -> None:
    cure = "Check which column holds the labels, or teach several bots."
    check_limit(sum(len(skill.intents) for skill in skills), MAX_INTENTS, "intents in a bot", cure)
    for skill in skills:
        check_limit(len(skill.slots + skill.uses), MAX_SLOTS_IN_A_SKILL, "slots and roles in a skill", cure)


def assign_skills(
    rows: Iterable[tuple[str, Example]], skills: Iterable[Skill], given: str | None, *, replacing: bool
) -> dict[str, list[Example]]:
    """Group distinct rows by the skill given, or the one that has their intent, or the one they came with."""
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
        check_name(new, "The new name")
        if any(new in other.names(kind) for other in (skills if kind == "skill" else [skill])):
            raise UsageError(f"The {kind} {new!r} exists already. Choose another name, or forget it first.")
    elif len(skill.intents + skill.slots) == 1:  # A skill goes with the last thing that it knows.
        return Edit("skill", skill.name, skill.name)
    return Edit(kind, skill.name, old, new)
