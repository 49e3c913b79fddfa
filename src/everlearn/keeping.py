"""The examples of a bot that was told to keep them. A lesson only adds to them, and never reads them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from everlearn.catalog import Edit
from everlearn.dialogues import Dialogue, Table
from everlearn.errors import BotError
from everlearn.examples import Example
from everlearn.method import Role
from everlearn.store.objects import Objects
from everlearn.store.version import WRONG_SHAPE, Batch, Kept
from everlearn.words import likeness


def with_lesson(kept: Kept, objects: Objects, role: Role, by_skill: Mapping[str, Sequence[Any]]) -> Kept:
    lesson = 1 + max((batch.lesson for batch in kept.batches), default=0)
    new = [Batch(lesson, skill, role, _put(objects, rows)) for skill, rows in by_skill.items() if rows]
    older = (batch for batch in kept.batches if replace(batch, lesson=lesson) not in new)
    return replace(kept, batches=(*older, *new))


def edited(kept: Kept, objects: Objects, edit: Edit, roles: Sequence[Role]) -> Kept:
    batches = []
    for batch in kept.batches:
        if batch.skill != edit.skill or batch.role not in roles:
            batches.append(batch)
        elif edit.kind == "skill":
            batches += [replace(batch, skill=edit.new)] if edit.new else []
        elif rows := [row for example in _get(objects, batch) if (row := edit.applied_to_example(example))]:
            batches.append(replace(batch, file=_put(objects, rows)))
    is_whole_skill = edit.kind == "skill" and (edit.new is not None or "dialogue" in roles)
    incomplete = filter(None, map(edit.applied_to, kept.incomplete)) if is_whole_skill else kept.incomplete
    return Kept(tuple(batches), tuple(incomplete))


def standing_rows(kept: Kept, objects: Objects, role: Role) -> dict[str, list[Any]]:
    """Each skill's distinct rows, oldest first, less what a later lesson overruled."""
    batches = [(batch, _get(objects, batch)) for batch in kept.batches if batch.role == role]
    by_skill: dict[str, dict[Any, None]] = {}
    for batch, rows in _not_overruled(batches) if role == "understanding" else batches:
        by_skill.setdefault(batch.skill, {}).update(dict.fromkeys(rows))
    return {skill: list(rows) for skill, rows in by_skill.items() if rows}


def _not_overruled(batches: Sequence[tuple[Batch, list[Example]]]) -> list[tuple[Batch, list[Example]]]:
    """A text keeps the intent, and within a skill the slots, that it was given last."""
    intents: dict[str, tuple[int, set[str | None]]] = {}
    slots: dict[tuple[str, str], tuple[int, set[Example]]] = {}
    for batch, rows in batches:
        for row in rows:
            key = likeness(row.text)
            if row.gives_intent:
                _note(intents, key, batch.lesson, row.intent)
            if row.slots is not None:
                _note(slots, (batch.skill, key), batch.lesson, Example(row.text, slots=row.slots))

    def holds(row: Example) -> bool:
        return row.gives_intent and row.intent in intents[likeness(row.text)][1]

    # An intent whose every text was given to another is still known, so it keeps its rows.
    alive = {(batch.skill, row.intent) for batch, rows in batches for row in rows if holds(row)}

    def standing(skill: str, row: Example) -> Example | None:
        marks = None if row.slots is None else Example(row.text, slots=row.slots)
        marks = marks if marks and marks in slots[skill, likeness(row.text)][1] else None
        if holds(row) or (row.intent and (skill, row.intent) not in alive):
            return row if marks or row.slots is None else replace(row, slots=None)
        return marks if row.gives_intent else marks and row

    return [(b, [kept for row in rows if (kept := standing(b.skill, row))]) for b, rows in batches]


def _note(latest: dict[Any, tuple[int, set[Any]]], key: object, lesson: int, value: object) -> None:
    if key not in latest or latest[key][0] < lesson:
        latest[key] = (lesson, set())
    latest[key][1].add(value)


def _put(objects: Objects, rows: Sequence[Example | Dialogue]) -> str:
    """A table that several dialogues share is stored once."""
    tables: dict[int, tuple[int, object]] = {}
    stored = []
    for row in rows:
        if isinstance(row, Dialogue):
            number, _ = tables.setdefault(id(row.kb), (len(tables), row.kb))
            stored.append(replace(row, kb=()).to_json() | {"kb": number})
        else:
            stored.append(row.to_json())
    return objects.put("rows.json", {"rows": stored, "tables": [table for _, table in tables.values()]})


def _get(objects: Objects, batch: Batch) -> list[Any]:
    data = objects.get(batch.file)
    try:
        if batch.role == "dialogue":
            tables = list(map(Table, data["tables"]))
            return [Dialogue.from_json(row | {"kb": tables[row["kb"]]}) for row in data["rows"]]
        return [Example.from_stored(row) for row in data["rows"]]
    except WRONG_SHAPE as error:
        raise BotError(
            f"objects/{batch.file} does not hold examples. Restore the bot from a backup."
        ) from error
