"""Readers that turn users' files into examples."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeAlias

from everlearn.errors import DataError
from everlearn.examples import Example
from everlearn.formats.jsonl import read_jsonl

Source: TypeAlias = str | os.PathLike[str] | Example
Sources: TypeAlias = Source | Iterable[Source]

_SKILL_OF_LOOSE_EXAMPLES = "default"


def gather(sources: Sources) -> list[tuple[str, Example]]:
    """Every example in the sources, with the skill that its file's name suggests."""
    rows = list(_walk(sources))
    if not rows:
        raise DataError("There are no examples. Give a file or at least one Example.")
    return rows


def _walk(sources: Sources) -> Iterator[tuple[str, Example]]:
    one = isinstance(sources, str | os.PathLike | Example) or not isinstance(sources, Iterable)
    for source in [sources] if one else sources:  # type: ignore[union-attr]
        if isinstance(source, Example):
            yield _SKILL_OF_LOOSE_EXAMPLES, source
        elif isinstance(source, str | os.PathLike):
            path = Path(source)
            yield from ((path.stem, example) for example in read_examples(path))
        else:
            raise DataError(f"Expected a path or an Example, not a {type(source).__name__}.")


def read_examples(path: Path) -> list[Example]:
    examples = list(read_jsonl(path))
    if not examples:
        raise DataError(f'{path} has no examples. Add one a line, like {{"text": "hi", "intent": "greet"}}.')
    return examples
