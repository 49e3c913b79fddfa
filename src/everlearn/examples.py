"""What goes into a bot and what comes out, as plain data."""

import reprlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from everlearn.errors import DataError


def check_text(value: object, what: str) -> None:
    if not isinstance(value, str):
        raise DataError(f"{what} must be text, not {reprlib.repr(value)}. Put it in quotes.")
    if not value.strip():
        raise DataError(f"{what} is blank. Fill it in.")
    try:
        value.encode()
    except UnicodeEncodeError:
        raise DataError(f"{what} holds half of a surrogate pair. Remove or complete it.") from None


@dataclass(frozen=True)
class Slot:
    """A named span of an example. Offsets count code points, and the end is exclusive."""

    name: str
    start: int
    end: int

    def __post_init__(self) -> None:
        check_text(self.name, "A slot's name")
        if type(self.start) is not int or type(self.end) is not int:
            raise DataError(f'Slot {self.name!r} needs whole numbers as its "start" and "end".')

    def value_in(self, text: str) -> str:
        if not 0 <= self.start < self.end <= len(text):
            raise DataError(
                f"Slot {self.name!r} spans {self.start}:{self.end}, but {reprlib.repr(text)} has "
                f"{len(text)} characters. Count from 0 and leave the end exclusive."
            )
        return text[self.start : self.end]


@dataclass(frozen=True)
class Example:
    """An utterance and what it means. `slots=()` says there are none; `None` says nothing."""

    text: str
    intent: str | None = None
    slots: Sequence[Slot] | None = None
    out_of_scope: bool = False

    def __post_init__(self) -> None:
        check_text(self.text, "The text")
        if self.intent is not None:
            check_text(self.intent, "The intent")
            if self.out_of_scope:
                raise DataError(f"The example is both out of scope and {self.intent!r}. Keep one.")
        if self.slots is not None:
            for slot in self.slots:
                if not slot.value_in(self.text).strip():
                    raise DataError(f"Slot {slot.name!r} covers only spaces. Check its offsets.")
            ordered = sorted(set(self.slots), key=lambda slot: (slot.start, -slot.end, slot.name))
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
            row["slots"] = [vars(slot).copy() for slot in self.slots]
        if self.out_of_scope:
            row["out_of_scope"] = True
        return row


@dataclass(frozen=True)
class SlotValue:
    """A slot that a bot found. `value` is `text[start:end]`, unless a synonym rewrote it."""

    name: str
    value: str | int | float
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

    def with_slots(self, slots: Sequence[Slot | SlotValue]) -> "Parse":
        values = (SlotValue(s.name, self.text[s.start : s.end], s.start, s.end) for s in slots)
        return replace(self, slots=tuple(values))

    def to_json(self) -> dict[str, Any]:
        return {
            "text": self.text,
            "skill": self.skill,
            "intent": self.intent,
            "confidence": self.confidence,
            "ranking": [vars(guess).copy() for guess in self.ranking],
            "slots": [slot.to_json() for slot in self.slots],
        }
