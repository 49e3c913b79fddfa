"""JSON Lines: one example or dialogue a line."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from everlearn.dialogues import Dialogue
from everlearn.errors import DataError
from everlearn.examples import Example, Slot
from everlearn.formats.text import read_lines


def read_jsonl(path: Path) -> Iterator[Example | Dialogue]:
    for number, line in enumerate(read_lines(path), start=1):
        if not line.strip():
            continue
        try:
            yield row_from(json.loads(line))
        except (ValueError, RecursionError) as error:
            cause = f"{error.msg}, column {error.colno}" if isinstance(error, json.JSONDecodeError) else error
            raise DataError(
                f"{path}, line {number}: not valid JSON ({cause}). "
                'Write one object a line, like {"text": "hi", "intent": "greet"}.'
            ) from None
        except DataError as error:
            raise DataError(f"{path}, line {number}: {error}") from None


def row_from(row: object) -> Example | Dialogue:
    is_dialogue = isinstance(row, dict) and "text" not in row and row.keys() & {"turns", "kb", "facts"}
    return Dialogue.from_json(row) if is_dialogue else example_from(row)


def example_from(row: object) -> Example:
    if not isinstance(row, dict) or "text" not in row:
        raise DataError('Expected an object with a "text", like {"text": "hi", "intent": "greet"}.')
    out_of_scope = row.get("out_of_scope")
    if not isinstance(out_of_scope, bool | None):
        raise DataError('"out_of_scope" must be true or false, without quotes.')
    return Example(row["text"], row.get("intent"), _slots_from(row.get("slots")), bool(out_of_scope))


def _slots_from(slots: object) -> list[Slot] | None:
    if slots is None:
        return None
    keys = {"name", "start", "end"}
    if not isinstance(slots, list) or not all(isinstance(s, dict) and keys <= s.keys() for s in slots):
        raise DataError('"slots" must be a list like [{"name": "city", "start": 7, "end": 13}].')
    return [Slot(slot["name"], _whole(slot["start"]), _whole(slot["end"])) for slot in slots]


def _whole(offset: Any) -> Any:
    """Data frames write 7 as 7.0."""
    return int(offset) if isinstance(offset, float) and offset.is_integer() else offset
