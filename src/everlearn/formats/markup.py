"""Slots marked inside a text, as Rasa writes them: `[Oslo](city)` and its longer forms."""

import json
import re
import reprlib
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from everlearn.errors import DataError
from everlearn.examples import Slot

# Bounded and possessive, so that a text of unclosed brackets costs linear time.
_LABEL = re.compile(
    r"\((?P<name>[^:)]{1,1000}+)(?::(?P<value>[^)]{1,1000}+))?\)"
    r"|(?P<one>\{[^}]{1,2000}+\})"
    r"|\[(?P<several>[^\]\n]{0,4000}+)\]"
)
_OBJECT = re.compile(r"\{[^}]++\}")


def _marks(marked: str) -> Iterator[tuple[int, int, re.Match[str]]]:
    """The places of each mark's two square brackets, and the label that follows them."""
    position = 0
    while (opening := marked.find("[", position)) >= 0 and (closing := marked.find("]", opening)) >= 0:
        label = _LABEL.match(marked, closing + 1) if closing > opening + 1 else None
        if label:
            yield opening, closing, label
        position = label.end() if label else closing + 1


def _is_prose(label: re.Match[str]) -> bool:
    """A Markdown link, or two bracketed words side by side."""
    if label["several"] is not None:
        return "{" not in label["several"]
    return (label["value"] or "").startswith("//")


def has_marks(text: str) -> bool:
    return "]" in text and any(not _is_prose(label) for _, _, label in _marks(text))


def unmarked(marked: str, *, as_rasa: bool = False) -> tuple[str, list[Slot]]:
    """The plain text and its slots. Only Rasa takes a link, or `[12][a]`, for markup."""
    text, slots, position = "", [], 0
    for opening, closing, label in _marks(marked):
        if as_rasa or not _is_prose(label):
            text += marked[position:opening]
            start, position = len(text), label.end()
            text += marked[opening + 1 : closing]
            slots += [slot_from(entity | {"start": start, "end": len(text)}) for entity in _entities(label)]
    return text + marked[position:], slots


def _entities(label: re.Match[str]) -> list[dict[str, Any]]:
    if label["name"]:
        return [{"entity": label["name"], "value": label["value"]}]
    try:
        return [json.loads(entity) for entity in _OBJECT.findall(label[0])]
    except ValueError, RecursionError:
        raise DataError(
            f"The mark {reprlib.repr(label[0])} is not valid JSON. "
            'Write it like [Oslo]{"entity": "city", "role": "to"}, with straight double quotes.'
        ) from None


def slot_from(row: Any) -> Slot:
    """From our keys or Rasa's."""
    name = row.get("name") or row.get("entity") if isinstance(row, dict) else None
    if name is None or "start" not in row or "end" not in row:
        raise DataError(
            'A slot needs a name and a place, as in [Oslo](city) or "slots": '
            '[{"name": "city", "start": 7, "end": 13}].'
        )
    role, group, value = (None if row.get(key) == "" else row.get(key) for key in ("role", "group", "value"))
    return Slot(
        name_from(name), _offset(row["start"]), _offset(row["end"]), name_from(role), name_from(group), value
    )


def _offset(offset: Any) -> Any:
    return int(offset) if isinstance(offset, str) and re.fullmatch("[0-9]{1,9}", offset) else whole(offset)


def whole(number: Any) -> Any:
    """Data frames write 7 as 7.0."""
    return int(number) if isinstance(number, float) and number.is_integer() else number


def name_from(name: Any) -> Any:
    """A label may be a whole number. Anything else that is no text is left for `Example` to refuse."""
    return str(name).strip() if isinstance(name, str) or type(name := whole(name)) is int else name


def marked(text: str, slots: Sequence[Slot]) -> str:
    """For slots in order, which coincide or do not overlap. Read it back to see whether it holds them."""
    pieces, position = [], 0
    for (start, end), together in groupby(slots, lambda slot: (slot.start, slot.end)):
        pieces += [text[position:start], f"[{text[start:end]}]", _label(list(together))]
        position = end
    return "".join(pieces) + text[position:]


def _label(slots: Sequence[Slot]) -> str:
    entities = [{"entity": slot.name} | slot.to_json() for slot in slots]
    for entity in entities:
        del entity["name"], entity["start"], entity["end"]
    if len(entities) == 1 and len(entities[0]) == 1 and not re.search(r"[:)\n]", slots[0].name):
        return f"({slots[0].name})"
    # A closing bracket inside a JSON string would end the mark.
    insides = (json.dumps(entity, ensure_ascii=False)[:-1] for entity in entities)
    objects = [inside.replace("}", r"\u007d").replace("]", r"\u005d") + "}" for inside in insides]
    return objects[0] if len(objects) == 1 else f"[{', '.join(objects)}]"
