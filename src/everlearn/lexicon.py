"""What a skill is told word for word: Rasa's synonyms, lookup tables, regular expressions and responses."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from everlearn.catalog import Edit
from everlearn.examples import Example
from everlearn.limits import MAX_PATTERNS, MAX_PHRASES, check_limit


@dataclass
class Lexicon:
    synonyms: dict[str, str] = field(default_factory=dict)
    """From a text to its value. Of texts that differ only in case, the last holds."""
    lookups: dict[str, list[str]] = field(default_factory=dict)
    """Phrases, under the name of their slot."""
    patterns: dict[str, list[str]] = field(default_factory=dict)
    responses: dict[str, list[Mapping[str, Any]]] = field(default_factory=dict)

    @classmethod
    def from_json(cls, data: Any) -> Lexicon | None:
        """None for data of the wrong shape."""
        from pydantic import TypeAdapter, ValidationError

        try:
            is_complete = isinstance(data, dict) and data.keys() == vars(cls()).keys()
            return TypeAdapter(cls).validate_python(data) if is_complete else None
        except ValidationError:
            return None

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def add_synonym(self, text: str, value: str) -> None:
        self.synonyms.pop(text, None)
        self.synonyms[text] = value

    def add_synonyms_of(self, examples: Iterable[Example]) -> None:
        for text, value in _synonyms_in(examples):
            self.add_synonym(text, value)

    def synonyms_beyond(self, examples: Iterable[Example]) -> dict[str, str]:
        """Those that the examples' own values do not teach, in whatever order they are read."""
        shown: dict[str, set[str]] = {}
        for text, value in _synonyms_in(examples):
            shown.setdefault(text, set()).add(value)
        return {text: value for text, value in self.synonyms.items() if shown.get(text) != {value}}

    def update(self, newer: Lexicon) -> None:
        for text, value in newer.synonyms.items():
            self.add_synonym(text, value)
        for mine, theirs in ((self.lookups, newer.lookups), (self.patterns, newer.patterns)):
            for name, entries in theirs.items():
                mine[name] = list(dict.fromkeys([*mine.get(name, ()), *entries]))
        self.responses |= newer.responses
        cure = "Remove some."
        phrases = len(self.synonyms) + sum(map(len, self.lookups.values()))
        check_limit(phrases, MAX_PHRASES, "synonyms and lookup phrases", cure)
        check_limit(sum(map(len, self.patterns.values())), MAX_PATTERNS, "regular expressions", cure)

    def edited(self, edit: Edit) -> Lexicon:
        """Tables follow their slot, and responses their intent."""
        if edit.kind == "slot":
            lookups, patterns = (
                _rekeyed(table, edit.old, edit.new) for table in (self.lookups, self.patterns)
            )
            return Lexicon(self.synonyms, lookups, patterns, self.responses)
        responses = _rekeyed(self.responses, f"utter_{edit.old}", edit.new and f"utter_{edit.new}")
        return Lexicon(self.synonyms, self.lookups, self.patterns, responses)


def _synonyms_in(examples: Iterable[Example]) -> Iterator[tuple[str, str]]:
    for example in examples:
        for slot in example.slots or ():
            if slot.value is not None:
                yield slot.value_in(example.text), str(slot.value)


def _rekeyed(table: dict[str, list[Any]], old: str, new: str | None) -> dict[str, list[Any]]:
    rest = {key: entries for key, entries in table.items() if key != old}
    return rest | {new: rest.get(new, []) + table[old]} if new and old in table else rest
