"""Rasa's legacy JSON, and what it shares with Rasa's YAML."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from everlearn.errors import DataError, located
from everlearn.examples import Example, Slot, check_name, check_text
from everlearn.formats.contents import Contents
from everlearn.formats.markup import name_from, slot_from
from everlearn.formats.records import plain
from everlearn.limits import MAX_PATTERNS, check_limit, check_rows
from everlearn.patterns import check_pattern

RASA_KEY = "rasa_nlu_data"
FALLBACK = "nlu_fallback"
"""The intent that Rasa gives to what it refuses."""


def rasa_example(text: str, intent: str | None, slots: Sequence[Slot], metadata: Any) -> Example:
    return Example(text, None if intent == FALLBACK else intent, slots, intent == FALLBACK, metadata or None)


def add_entry(contents: Contents, kind: str, name: Any, entry: Any) -> None:
    """One line of a synonym, lookup or regex."""
    name = name_from(name)
    check_name(name, f"The {kind}'s name")
    check_text(entry, f"An entry of the {kind}")
    lexicon = contents.lexicon
    if kind == "synonym":
        lexicon.add_synonym(entry, name)
    elif kind == "lookup":
        lexicon.lookups.setdefault(name, []).append(entry)
    else:
        lexicon.patterns.setdefault(name, []).append(entry)
        check_limit(
            sum(map(len, lexicon.patterns.values())), MAX_PATTERNS, "regular expressions", "Remove some."
        )
        check_pattern(entry)


def read_rasa_json(path: Path, data: object, contents: Contents) -> None:
    def items(key: str) -> Iterator[tuple[str, dict[str, Any]]]:
        rows = data.get(key) or [] if isinstance(data, dict) else None
        with located(path):
            if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
                raise DataError(f'"{RASA_KEY}" must be an object whose "{key}" is a list of objects.')
            check_rows(len(rows))
        yield from ((f"{path}, item {number} of {key!r}", row) for number, row in enumerate(rows, start=1))

    contents.is_rasa = True
    for place, row in items("common_examples"):
        with located(place):
            slots = list(map(slot_from, _list(row, "entities")))
            intent = name_from(row.get("intent_response_key") or row.get("intent") or None)
            contents.add(rasa_example(row.get("text") or "", intent, slots, plain(row.get("metadata"))))
    for key, kind, name, entries in (
        ("entity_synonyms", "synonym", "value", "synonyms"),
        ("lookup_tables", "lookup", "name", "elements"),
        ("regex_features", "regex", "name", None),
    ):
        for place, row in items(key):
            with located(place):
                for entry in _list(row, entries) if entries else [row.get("pattern")]:
                    add_entry(contents, kind, row.get(name), entry)


def _list(row: dict[str, Any], key: str) -> list[Any]:
    if not isinstance(entries := row.get(key) or [], list):
        raise DataError(f'"{key}" must be a list. Write its items out here.')
    return entries
