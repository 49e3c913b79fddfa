"""Readers that turn users' files into examples and dialogues."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

from everlearn.dialogues import Dialogue
from everlearn.errors import DataError
from everlearn.examples import Example
from everlearn.formats.jsonl import read_jsonl

Source: TypeAlias = str | os.PathLike[str] | Example | Dialogue
Sources: TypeAlias = Source | Iterable[Source]

_SKILL_OF_LOOSE_ROWS = "default"


@dataclass
class Gathered:
    """Each row comes with the skill that its file's name suggests."""

    examples: list[tuple[str, Example]] = field(default_factory=list)
    dialogues: list[tuple[str, Dialogue]] = field(default_factory=list)


def gather(sources: Sources) -> Gathered:
    gathered = Gathered()
    for skill, row in _walk(sources):
        if isinstance(row, Dialogue):
            gathered.dialogues.append((skill, row))
        else:
            gathered.examples.append((skill, row))
    if not gathered.examples and not gathered.dialogues:
        raise DataError("There are no examples. Give a file or at least one Example.")
    return gathered


def _walk(sources: Sources) -> Iterator[tuple[str, Example | Dialogue]]:
    one = isinstance(sources, str | os.PathLike) or not isinstance(sources, Iterable)
    for source in [sources] if one else sources:  # type: ignore[union-attr]
        if isinstance(source, Example | Dialogue):
            yield _SKILL_OF_LOOSE_ROWS, source
        elif isinstance(source, str | os.PathLike):
            path = Path(source)
            yield from ((path.stem, row) for row in read_examples(path))
        else:
            raise DataError(f"Expected a path or an Example, not a {type(source).__name__}.")


def read_examples(path: Path) -> list[Example | Dialogue]:
    rows = list(read_jsonl(path))
    if not rows:
        raise DataError(f'{path} has no examples. Add one a line, like {{"text": "hi", "intent": "greet"}}.')
    return rows
