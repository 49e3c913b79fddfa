"""Rows as JSON Lines, CSV or Rasa's YAML, with an account of what the format could not hold."""

import csv
import io
import json
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, get_args

from everlearn.dialogues import Dialogue
from everlearn.errors import DataError, UsageError, unknown
from everlearn.examples import Example
from everlearn.formats import Format
from everlearn.formats.grids import guarded
from everlearn.formats.markup import marked
from everlearn.formats.tables import example_in
from everlearn.lexicon import Lexicon
from everlearn.words import printable


@dataclass(frozen=True)
class Converted:
    text: str
    dropped: Sequence[str]
    """One line for each kind of thing that is not in the text, with its count."""


def write(
    rows: Sequence[Example | Dialogue], lexicon: Lexicon, to: Format, unread: Iterable[str] = ()
) -> Converted:
    if to not in get_args(Format):
        raise unknown("format", to, get_args(Format))
    examples = [row for row in rows if isinstance(row, Example)]
    if to != "jsonl" and rows and not examples:
        raise UsageError(f"{to} cannot hold dialogues. Use --to jsonl.")
    lost = Counter({"dialogues, which only jsonl holds": 0 if to == "jsonl" else len(rows) - len(examples)})
    if to == "rasa":
        from everlearn.formats.rasa_writer import as_rasa

        text = as_rasa(examples, lexicon, lost)
    else:
        text = (
            _as_csv(examples, lost) if to == "csv" else "".join(f"{_json(row.to_json())}\n" for row in rows)
        )
        for kind, count in {
            "synonyms that no example shows": len(lexicon.synonyms_beyond(examples)),
            "lookup tables": len(lexicon.lookups),
            "regular expressions": sum(map(len, lexicon.patterns.values())),
            "responses": len(lexicon.responses),
        }.items():
            lost[f"{kind}, which only rasa holds"] = count
    dropped = [f"{kind} ({count:,})" for kind, count in lost.items() if count]
    if names := sorted(unread):
        dropped.append(f"columns or keys that everlearn does not read ({', '.join(map(repr, names[:20]))})")
    return Converted(text, dropped)


def _json(data: Any) -> str:
    return printable(json.dumps(data, ensure_ascii=False))


def _as_csv(examples: Sequence[Example], lost: Counter[str]) -> str:
    def reads_back(example: Example, cells: dict[str, str], is_marked: bool) -> bool:
        try:
            return example_in(cells, is_marked=is_marked) == example
        except DataError:
            return False

    def cells(example: Example, text: Callable[[Example], str], slots: str = "") -> dict[str, str]:
        return {
            "text": guarded(text(example)),
            "intent": guarded(example.intent or ""),
            "slots": slots,
            "out_of_scope": "true" if example.out_of_scope else "",
            "metadata": _metadata_cell(example.metadata),
        }

    lost["carriage returns in texts, which became spaces"] = sum("\r" in row.text for row in examples)
    examples = [
        replace(row, text=row.text.replace("\r", " ")) if "\r" in row.text else row for row in examples
    ]
    inline = [cells(row, lambda row: marked(row.text, row.slots or ())) for row in examples]
    pairs = list(zip(examples, inline, strict=True))
    is_marked = any(example.slots and reads_back(example, row, True) for example, row in pairs)
    rows = []
    for example, row in pairs:
        if not reads_back(example, row, is_marked):  # Offsets can say what marks cannot.
            row = cells(example, lambda row: row.text, _json(example.to_json().get("slots")))
            lost["the exact spelling of names or texts"] += not reads_back(example, row, is_marked)
        rows.append(row)
    names = ["text", "intent"] + [n for n in ("slots", "out_of_scope", "metadata") if any(r[n] for r in rows)]
    output = io.StringIO()
    writer = csv.DictWriter(output, names, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return output.getvalue()


def _metadata_cell(metadata: Any) -> str:
    return "" if metadata is None else guarded(metadata if isinstance(metadata, str) else _json(metadata))
