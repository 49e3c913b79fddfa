"""What is doubtful about a lesson's rows, whatever the method. One warning for each kind."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from everlearn.catalog import KINDS, Skill
from everlearn.errors import some
from everlearn.examples import Example
from everlearn.spelling import lookalikes
from everlearn.words import likeness, word_spans

THIN_BELOW = 5


def check_lesson(lesson: Mapping[str, Sequence[Example]], known: Mapping[str, Skill]) -> list[str]:
    rows = [row for examples in lesson.values() for row in examples]
    intents, slots = ([name for skill in known.values() for name in skill.names(kind)] for kind in KINDS[1:])
    return [
        *_thin_intents(lesson, known),
        *lookalikes(rows, intents, slots),
        *_contradictions(rows),
        *_awkward_slots(rows),
    ]


def _thin_intents(lesson: Mapping[str, Sequence[Example]], known: Mapping[str, Skill]) -> Iterator[str]:
    thin = [
        f"{intent!r} ({count})"
        for skill, rows in lesson.items()
        for intent, count in Counter(row.intent for row in rows).items()
        if intent and count < THIN_BELOW and intent not in known.get(skill, Skill(skill)).intents
    ]
    if thin:
        yield f"Thin data: {len(thin)} new intent(s) need {THIN_BELOW} examples or more: {some(thin)}."


def _contradictions(rows: Sequence[Example]) -> Iterator[str]:
    meanings: dict[str, dict[str | None, str]] = {}
    for row in rows:
        if row.gives_intent:
            meanings.setdefault(likeness(row.text), {}).setdefault(row.intent, row.text)
    clashes = [
        f"{next(iter(texts.values()))[:80]!r} is " + " and ".join(map(_named, texts))
        for texts in meanings.values()
        if len(texts) > 1
    ]
    if clashes:
        yield f"Contradictory data: give these {len(clashes)} text(s) one intent each: {some(clashes)}."


def overruled(rows: Sequence[tuple[Example, Sequence[str | None]]]) -> Iterator[str]:
    """For a method that can tell which intents each row's text was given before."""
    changes = [
        f"{row.text[:80]!r} was {_named(earlier[0])} and is now {_named(row.intent)}"
        for row, earlier in rows
        if earlier and row.intent not in earlier
    ]
    if changes:
        yield f"{len(changes)} text(s) contradict an earlier lesson, and this one wins: {some(changes)}."


def _named(intent: str | None) -> str:
    return repr(intent) if intent else "out of scope"


def _awkward_slots(rows: Sequence[Example]) -> Iterator[str]:
    awkward = [repr(row.text[:80]) for row in rows if row.slots and _is_awkward(row)]
    if awkward:
        yield (
            f"{len(awkward)} example(s) have slots that overlap or cut a word: {some(awkward)}. "
            "They are learned as far as they can be, but parses give whole words that do not overlap."
        )


def _is_awkward(row: Example) -> bool:
    slots = row.slots or ()
    inside = {offset for start, end in word_spans(row.text) for offset in range(start + 1, end)}
    return any(a.end > b.start for a, b in pairwise(slots)) or any({s.start, s.end} & inside for s in slots)
