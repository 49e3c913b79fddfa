"""What goes into a bot and what comes out, as plain data."""

import math
import reprlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from everlearn.errors import DataError
from everlearn.limits import MAX_NAME_CHARACTERS, MAX_TEXT_CHARACTERS, check_limit


def check_text(value: object, what: str, longest: int = MAX_TEXT_CHARACTERS) -> None:
    if not isinstance(value, str):
        raise DataError(f"{what} must be text, not {reprlib.repr(value)}. Put it in quotes.")
    if len(value) > longest:
        check_limit(len(value), longest, "characters", f"{what} has {len(value):,}: shorten it.")
    if not value.strip():
        raise DataError(f"{what} is blank. Fill it in.")
    try:
        value.encode()
    except UnicodeEncodeError:
        raise DataError(f"{what} holds half of a surrogate pair. Remove or complete it.") from None


def check_name(value: object, what: str) -> None:
    check_text(value, what, MAX_NAME_CHARACTERS)


@dataclass(frozen=True, repr=False)
class Slot:
    """A named span of an example. Offsets count code points, and the end is exclusive."""

    name: str
    start: int
    end: int
    role: str | None = None
    """The part that the value plays, like "from" or "to"."""
    group: str | None = None
    """Ties values together, like a count and its fare."""
    value: str | int | float | None = None
    """What the span stands for, if that is not its own text. It teaches a synonym."""

    def __post_init__(self) -> None:
        check_name(self.name, "A slot's name")
        if self.role is not None:
            check_name(self.role, "A slot's role")
        if self.group is not None:
            check_name(self.group, "A slot's group")
        is_number = type(self.value) is int or (type(self.value) is float and math.isfinite(self.value))
        if self.value is not None and not is_number:
            check_text(self.value, "A slot's value")
        if type(self.start) is not int or type(self.end) is not int:
            raise DataError(f'Slot {self.name!r} needs whole numbers as its "start" and "end".')

    def value_in(self, text: str) -> str:
        if not 0 <= self.start < self.end <= len(text):
            raise DataError(
                f"Slot {self.name!r} spans {self.start}:{self.end}, but {reprlib.repr(text)} has "
                f"{len(text)} characters. Count from 0 and leave the end exclusive."
            )
        return text[self.start : self.end]

    def to_json(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if value is not None}

    def __repr__(self) -> str:
        """Taggers keep a hash of this, so it must not change for a slot of name, start and end."""
        return f"Slot({', '.join(f'{key}={value!r}' for key, value in self.to_json().items())})"


@dataclass(frozen=True)
class Example:
    """An utterance and what it means. `slots=()` says there are none; `None` says nothing."""

    text: str
    intent: str | None = None
    slots: Sequence[Slot] | None = None
    out_of_scope: bool = False
    metadata: Any = field(default=None, compare=False, repr=False)
    """JSON data that `convert` carries along and no lesson uses."""

    def __post_init__(self) -> None:
        check_text(self.text, "The text")
        if self.intent is not None:
            check_name(self.intent, "The intent")
            if self.out_of_scope:
                raise DataError(f"The example is both out of scope and {self.intent!r}. Keep one.")
        if self.slots is not None:
            for slot in self.slots:
                if not slot.value_in(self.text).strip():
                    raise DataError(f"Slot {slot.name!r} covers only spaces. Check its offsets.")
            distinct = dict.fromkeys(
                replace(slot, value=None) if slot.value == slot.value_in(self.text) else slot
                for slot in self.slots
            )
            ordered = sorted(distinct, key=lambda slot: (slot.start, -slot.end, slot.name))
            object.__setattr__(self, "slots", tuple(ordered))
        elif not self.gives_intent:
            raise DataError('The example teaches nothing. Give it "intent", "slots" or "out_of_scope".')

    @property
    def gives_intent(self) -> bool:
        """Whether the example says what the intent is, which may be none at all."""
        return self.intent is not None or self.out_of_scope

    def to_json(self) -> dict[str, Any]:
        row: dict[str, Any] = {"text": self.text}
        if self.intent is not None:
            row["intent"] = self.intent
        if self.slots is not None:
            row["slots"] = [slot.to_json() for slot in self.slots]
        if self.out_of_scope:
            row["out_of_scope"] = True
        if self.metadata is not None:
            row["metadata"] = self.metadata
        return row

    @classmethod
    def from_stored(cls, row: Any) -> Example:
        """From what `to_json` gave. Users' rows go through `formats`, which explains their faults."""
        return cls(**row | {"slots": row.get("slots") and [Slot(**slot) for slot in row["slots"]]})


@dataclass(frozen=True)
class SlotValue:
    """A slot that a bot found. `value` is `text[start:end]`, unless a synonym rewrote it."""

    name: str
    value: str
    start: int
    end: int
    role: str | None = None
    group: str | None = None
    confidence: float | None = None
    """None where the method gives no estimate."""
    synonym: bool = False

    def to_json(self) -> dict[str, Any]:
        row = {"name": self.name, "value": self.value, "start": self.start, "end": self.end}
        return row | {key: value for key in ("role", "group") if (value := getattr(self, key)) is not None}


@dataclass(frozen=True)
class Guess:
    intent: str
    skill: str
    confidence: float


@dataclass(frozen=True)
class Parse:
    """What a bot makes of an utterance. `intent` is None when it is out of scope."""

    text: str
    skill: str | None = None
    intent: str | None = None
    confidence: float = 0.0
    ranking: tuple[Guess, ...] = ()
    slots: tuple[SlotValue, ...] = ()
    refused_slots: tuple[SlotValue, ...] = ()
    """What the best guess's skill finds in a refused utterance. It is not in the JSON."""

    @property
    def slot_skill(self) -> str | None:
        """The skill whose slots to look for: that of the best guess, if the utterance was refused."""
        return self.skill or (self.ranking[0].skill if self.ranking else None)

    def with_slots(self, slots: Sequence[Slot | SlotValue]) -> Parse:
        """Those of a refused utterance go to `refused_slots`."""
        values = tuple(
            s if isinstance(s, SlotValue) else SlotValue(s.name, s.value_in(self.text), s.start, s.end)
            for s in slots
        )
        return (
            replace(self, slots=values)
            if self.skill == self.slot_skill
            else replace(self, refused_slots=values)
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "text": self.text,
            "skill": self.skill,
            "intent": self.intent,
            "confidence": self.confidence,
            "ranking": [vars(guess).copy() for guess in self.ranking],
            "slots": [slot.to_json() for slot in self.slots],
        }
