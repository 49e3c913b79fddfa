"""Examples and dialogues from mappings, whether JSON or Python gave them."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any, TypeGuard

from everlearn.dialogues import Dialogue
from everlearn.errors import DataError, located
from everlearn.examples import Example, Slot, check_text
from everlearn.formats.bio import from_bio
from everlearn.formats.columns import Columns, is_vague, places
from everlearn.formats.contents import Contents
from everlearn.formats.markup import has_marks, name_from, slot_from
from everlearn.limits import check_depth

_DIALOGUE_KEYS = {"turns", "kb", "facts"}
_SHAPE = '{"text": "hi", "intent": "greet"}'


class Records:
    """Adds mappings to a reader's contents."""

    def __init__(self, contents: Contents, columns: Columns) -> None:
        self._contents, self._columns = contents, columns
        self._dialogues = DialogueReader()

    def add(self, row: object, place: str) -> None:
        with located(place):
            if not isinstance(row, Mapping):
                raise DataError(f"Expected an object, like {_SHAPE}.")
            if _is_dialogue(row):
                self._contents.unread |= set(map(str, row.keys() - _DIALOGUE_KEYS))
                self._contents.add(self._dialogues.read(row))
                return
            keys, unread = _keys(tuple(row), self._columns)
            self._contents.unread |= unread
            example = example_from({field: row[key] for field, key in keys.items()})
            if example.slots is None and has_marks(example.text):
                self._contents.doubt(
                    'Marks like [Oslo](city) are plain text here; give "slots" instead', place
                )
            if any(_seems_shifted(slot, example.text) for slot in example.slots or ()):
                self._contents.doubt(
                    'A slot\'s "value" is elsewhere in the text; count code points from 0', place
                )
            self._contents.add(example)


def _seems_shifted(slot: Slot, text: str) -> bool:
    """JavaScript counts an emoji as two, and other tools count bytes."""
    return isinstance(slot.value, str) and slot.value in text and slot.value not in slot.value_in(text)


class DialogueReader:
    """Dialogues in a row over the same table share one copy of it."""

    def __init__(self) -> None:
        self._last_rows: str | None = None
        self._last_table: object = None

    def read(self, row: Any) -> Dialogue:
        given = row.get("kb") if isinstance(row, Mapping) else None
        rows = repr(given) if isinstance(given, list) else None  # Unlike ==, it tells 1 from true.
        is_shared = rows is not None and rows == self._last_rows
        dialogue = Dialogue.from_json({**row, "kb": self._last_table} if is_shared else row)
        self._last_rows, self._last_table = rows, dialogue.kb
        for turn in dialogue.turns:
            for text in filter(None, (turn.user, turn.system)):
                check_text(text, "A turn")
        return dialogue


def check_awaits_reply(dialogue: Dialogue) -> None:
    if dialogue.turns[-1].system is not None:
        raise DataError('The last turn has its "system" reply already. Leave that out to get the bot\'s.')


def _is_dialogue(row: Mapping[str, Any]) -> bool:
    return row.get("text") is None and any(row.get(key) is not None for key in _DIALOGUE_KEYS)


@lru_cache(maxsize=256)
def _keys(keys: tuple[Any, ...], columns: Columns) -> tuple[dict[str, Any], frozenset[str]]:
    """The key of each field, and the keys that are left."""
    names = list(map(str, keys))
    found = {field: keys[place] for field, place in places(names, columns).items()}
    if "tokens" in found and "slots" not in found and found.get("intent") in ("tags", "labels"):
        found["slots"] = found.pop("intent")
    elif is_vague(found.get("intent"), columns) and {"slots", "out_of_scope"} & set(names):
        del found["intent"]  # Our own rows may lack an intent, and "category" need not be one.
    if "text" not in found and "tokens" not in found:
        raise DataError(
            f'Expected an object with a "text", like {_SHAPE}. Or name the key with --text-column.'
        )
    return found, frozenset(names) - set(map(str, found.values()))


def example_from(fields: Mapping[str, Any]) -> Example:
    """`slots` holds objects with offsets, or a BIO tag for each of `tokens` or of the text's words."""
    text, intent, slots, outside, metadata, words = (
        plain(fields.get(field))
        for field in ("text", "intent", "slots", "out_of_scope", "metadata", "tokens")
    )
    if outside not in (None, True, False):
        raise DataError('"out_of_scope" must be true or false, without quotes.')
    text = str(text) if type(text) is int else text
    slots = slots.split() if isinstance(slots, str) else slots
    if isinstance(slots, dict) and all(isinstance(column, list) for column in slots.values()):
        slots = [dict(zip(slots, row, strict=False)) for row in zip(*slots.values(), strict=False)]
    if not isinstance(slots, list | None):
        raise DataError('"slots" must be a list like [{"name": "city", "start": 7, "end": 13}].')
    if text is None and not _are_texts(words):
        raise DataError("The text is missing. Fill it in.")
    if text is not None:
        check_text(text, "The text")
    if _are_texts(slots) or text is None:
        words = words if _are_texts(words) else text.split()
        tagged = from_bio(words, slots if _are_texts(slots) else ["O"] * len(words), text)
        text, slots = tagged.text, slots and [slot.to_json() for slot in tagged.slots or ()]
    example = Example(text, name_from(intent), slots and list(map(slot_from, slots)), bool(outside))
    return example if metadata in (None, {}) else replace(example, metadata=metadata)


def _are_texts(items: object) -> TypeGuard[list[str]]:
    return isinstance(items, list) and bool(items) and all(isinstance(item, str) for item in items)


def plain(value: Any, depth: int = 1) -> Any:
    """As JSON data: arrays become lists, and NaN null."""
    if isinstance(value, str | None) or type(value) in (int, bool):
        return value
    check_depth(depth)
    if hasattr(value, "tolist"):
        return plain(value.tolist(), depth)
    if isinstance(value, Mapping):
        return {str(key): plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item, depth + 1) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if hasattr(value, "to_json"):
        return value.to_json()
    return value if isinstance(value, int) else str(value)
