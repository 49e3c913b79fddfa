"""What `reply` and `chat` read: dialogues that await a reply, and the table to talk about."""

import csv
import json
from collections.abc import Iterator
from pathlib import Path

from everlearn.dialogues import Dialogue, Table
from everlearn.errors import DataError
from everlearn.formats.jsonl import read_jsonl
from everlearn.formats.text import read_lines


def read_questions(path: Path) -> Iterator[Dialogue]:
    for number, row in enumerate(read_jsonl(path), start=1):
        if not isinstance(row, Dialogue) or row.turns[-1].system is not None:
            raise DataError(f'{path}, dialogue {number}: give "turns", and no "system" in the last of them.')
        yield row


def read_table(path: Path) -> Table:
    lines = list(read_lines(path))
    return Table(json.loads("\n".join(lines)) if path.suffix == ".json" else csv.DictReader(lines))
