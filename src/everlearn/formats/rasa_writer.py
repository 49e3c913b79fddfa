"""Examples and a lexicon as Rasa's YAML."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import yaml

from everlearn.errors import DataError
from everlearn.examples import Example, Slot
from everlearn.formats.markup import marked, unmarked
from everlearn.formats.rasa_json import FALLBACK
from everlearn.lexicon import Lexicon

_MOST_SLOTS_TRIED = 200  # One at a time, which takes quadratic time.
_NOT_ASCII = "# Rasa would take \\u00e9 for é if this file were all ASCII.\n"


class _Lines(str):
    pass


class _Dumper(yaml.SafeDumper):
    def represent_str(self, text: str) -> yaml.ScalarNode:
        """PyYAML quotes what YAML 1.1 would retype, and Rasa reads 1.2."""
        is_risky = re.match(r"[-+.\d]", text) or not text.isprintable()
        style = "|" if isinstance(text, _Lines) else '"' if is_risky else None
        return self.represent_scalar("tag:yaml.org,2002:str", str(text), style)

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_representer(str, _Dumper.represent_str)
_Dumper.add_representer(_Lines, _Dumper.represent_str)


def as_rasa(examples: Sequence[Example], lexicon: Lexicon, lost: Counter[str]) -> str:
    blocks: dict[tuple[str, str], list[dict[str, Any]]] = {}
    written = []
    for example in examples:
        if not example.gives_intent:
            lost["examples with no intent"] += 1
        elif (line := _line(example, lost)) is None:
            lost["examples whose text Rasa would take for markup"] += 1
        else:
            shared, own = _metadata(example.metadata)
            item = {"text": line} | ({} if own is None else {"metadata": own})
            blocks.setdefault((example.intent or FALLBACK, json.dumps(shared)), []).append(item)
            written.append(example)
    if len({bool(example.slots) for example in written if example.slots != ()}) > 1:
        kind = 'the difference between "no slots" and saying nothing of them'
        lost[kind] = sum(example.slots is None for example in written)

    nlu: list[dict[str, Any]] = []
    for (intent, shared_json), items in blocks.items():
        metadata = {} if shared_json == "null" else {"metadata": json.loads(shared_json)}
        is_simple = all(len(item) == 1 and _is_one_line(item["text"]) for item in items)
        entries = _lines([item["text"] for item in items]) if is_simple else items
        nlu.append({"intent": intent, **metadata, "examples": entries})
    synonyms: dict[str, list[str]] = {}
    for text, value in lexicon.synonyms_beyond(written).items():
        synonyms.setdefault(value, []).append(text)
    for kind, tables in (("synonym", synonyms), ("regex", lexicon.patterns), ("lookup", lexicon.lookups)):
        for name, table in tables.items():
            lost[f"{kind} entries of several lines"] += sum(not _is_one_line(entry) for entry in table)
            nlu.append({kind: name, "examples": _lines(list(filter(_is_one_line, table)))})

    data = {"version": "3.1", "nlu": nlu} | ({"responses": lexicon.responses} if lexicon.responses else {})
    text = yaml.dump(data, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=2**30)
    return _NOT_ASCII + text if text.isascii() and "\\u" in text.lower() else text


def _is_one_line(text: str) -> bool:
    return text.splitlines() == [text]


def _lines(entries: Sequence[str]) -> _Lines:
    return _Lines("".join(f"- {entry}\n" for entry in entries))


def _metadata(metadata: Any) -> tuple[Any, Any]:
    """That of the intent's block, and the example's own."""
    if isinstance(metadata, dict) and metadata.keys() <= {"intent", "example"}:
        return metadata.get("intent"), metadata.get("example")
    return None, metadata


def _line(example: Example, lost: Counter[str]) -> str | None:
    """The text with as many of its slots marked as read back the same."""
    text = example.text.strip("\n\r ")
    lost["spaces around texts"] += text != example.text
    shift = example.text.index(text)
    slots = [
        replace(slot, start=max(slot.start - shift, 0), end=min(slot.end - shift, len(text)))
        for slot in example.slots or ()
    ]

    def reads_back(chosen: list[Slot]) -> bool:
        try:
            return unmarked(marked(text, chosen), as_rasa=True) == (text, chosen)
        except DataError:
            return False

    if reads_back(slots):
        return marked(text, slots)
    kept: list[Slot] = []
    for slot in slots[:_MOST_SLOTS_TRIED]:
        kept += [slot] if reads_back([*kept, slot]) else []
    if not reads_back(kept):
        return None
    lost["slots that overlap or touch a square bracket"] += len(slots) - len(kept)
    return marked(text, kept)
