"""JSON and JSON Lines: one value a line, a list of them, or an object that holds the list."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from everlearn.errors import DataError, located
from everlearn.formats.columns import Columns
from everlearn.formats.contents import Contents
from everlearn.formats.rasa_json import RASA_KEY, read_rasa_json
from everlearn.formats.records import Records
from everlearn.formats.text import at_line
from everlearn.limits import MAX_DEPTH, MAX_JSON_CONTAINERS, check_depth, check_limit, check_rows

_GAP = re.compile(r"[\s,\ufeff]*")
_WRAPPERS = ("examples", "dialogues", "data", "rows", "utterances")


def json_values(path: Path, text: str) -> Iterator[tuple[str, Any]]:
    """Each value at the top of the file, or in a list there, with its file and line."""
    with located(path):
        check_rows(text.count("\n{"))
        check_limit(text.count("[") + text.count("{"), MAX_JSON_CONTAINERS, "lists and objects", "Split it.")
    decode, position, counted, line, in_list = json.JSONDecoder().raw_decode, 0, 0, 1, False
    while (position := _GAP.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        line, counted = line + text.count("\n", counted, position), position
        if text[position] == ("]" if in_list else "["):
            position, in_list = position + 1, not in_list
            continue
        with located(at_line(path, line)):
            try:
                value, position = decode(text, position)
            except RecursionError:
                check_depth(MAX_DEPTH + 1)
            except ValueError as error:
                raise DataError(
                    f"not valid JSON ({re.sub(r' .char .*', '', str(error))}). "
                    'Write one object a line, like {"text": "hi", "intent": "greet"}, '
                    "with no comments and no comma at its end."
                ) from None
        yield at_line(path, line), value
    if in_list:
        raise DataError(f'{at_line(path, line)}: the list has no closing "]". Check that the file is whole.')


def unwrapped(
    values: Iterator[tuple[str, Any]], wrappers: tuple[str, ...] = _WRAPPERS
) -> Iterator[tuple[str, Any]]:
    """In place of an object like `{"examples": [...]}`, its items."""
    for place, value in values:
        is_whole = not isinstance(value, dict) or "text" in value
        key = None if is_whole else next((key for key in wrappers if isinstance(value.get(key), list)), None)
        if key is None:
            yield place, value
        else:
            yield from ((f"{place}, item {n} of {key!r}", item) for n, item in enumerate(value[key], start=1))


def read_json(path: Path, text: str, contents: Contents, columns: Columns) -> None:
    records = Records(contents, columns)
    for place, value in unwrapped(json_values(path, text)):
        if isinstance(value, dict) and RASA_KEY in value:
            read_rasa_json(path, value[RASA_KEY], contents)
        else:
            records.add(value, place)
