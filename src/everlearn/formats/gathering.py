"""From users' files and objects to examples and dialogues."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from everlearn.dialogues import Dialogue
from everlearn.errors import DataError
from everlearn.examples import Example
from everlearn.formats.bio import WORDS_FILE
from everlearn.formats.columns import USUAL, Columns
from everlearn.formats.contents import Contents
from everlearn.formats.files import read_path
from everlearn.formats.frames import read_frame
from everlearn.formats.records import Records, plain
from everlearn.lexicon import Lexicon
from everlearn.limits import check_rows
from everlearn.spelling import Spellings, names_in

logger = logging.getLogger(__name__)

type Source = str | os.PathLike[str] | Example | Dialogue | Mapping[str, Any]
type Sources = Source | Iterable[Source]
"""A pandas frame or a Hugging Face data set is a source too."""

_SKILL_OF_LOOSE_ROWS = "default"


@dataclass
class Gathered:
    """Each row and lexicon comes with the skill that its file's name suggests."""

    examples: list[tuple[str, Example]] = field(default_factory=list)
    dialogues: list[tuple[str, Dialogue]] = field(default_factory=list)
    lexicons: dict[str, Lexicon] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    unread: set[str] = field(default_factory=set)
    """The columns and keys that were passed over."""

    def respelled(self, known: Iterable[str]) -> Gathered:
        """With one spelling for names that look like a known one, or like each other."""
        spellings = Spellings(known, names_in(example for _, example in self.examples))
        return replace(self, examples=[(skill, spellings.respelled(row)) for skill, row in self.examples])


def gather(sources: Sources | Gathered, columns: Columns = USUAL) -> Gathered:
    if isinstance(sources, Gathered):
        return sources.respelled(())
    gathered = Gathered()
    for skill, contents in _read(sources, columns):
        gathered.examples += [(skill, row) for row in contents.rows if isinstance(row, Example)]
        gathered.dialogues += [(skill, row) for row in contents.rows if isinstance(row, Dialogue)]
        check_rows(len(gathered.examples) + len(gathered.dialogues))
        if contents.lexicon:
            gathered.lexicons.setdefault(skill, Lexicon()).update(contents.lexicon)
        gathered.warnings += contents.warnings()
        gathered.unread |= contents.unread
    if not (gathered.examples or gathered.dialogues or gathered.lexicons):
        raise DataError("There are no examples. Give a file or at least one Example.")
    for warning in gathered.warnings:
        logger.warning("%s", warning)
    return gathered.respelled(())


def _read(sources: Any, columns: Columns) -> Iterator[tuple[str, Contents]]:
    if (contents := read_frame(sources, columns)) is not None:
        yield _SKILL_OF_LOOSE_ROWS, contents
        return
    is_one = isinstance(sources, str | bytes | os.PathLike | Mapping) or not isinstance(sources, Iterable)
    loose = Contents()
    records = Records(loose, columns)
    for number, source in enumerate([sources] if is_one else sources, start=1):
        if isinstance(source, Example) and source.metadata is not None:
            loose.add(replace(source, metadata=plain(source.metadata)))
        elif isinstance(source, Example | Dialogue):
            loose.add(source)
        elif isinstance(source, str | os.PathLike):
            yield _SKILL_OF_LOOSE_ROWS, loose  # Rows keep their order.
            loose = Contents()
            records = Records(loose, columns)
            yield _skill_of(Path(source)), read_path(Path(source), columns)
        elif (contents := read_frame(source, columns)) is not None:
            yield _SKILL_OF_LOOSE_ROWS, contents
        elif isinstance(source, Mapping):
            records.add(source, f"Row {number}")
        else:
            raise DataError(f"Expected a path, an Example or a mapping, not a {type(source).__name__}.")
    yield _SKILL_OF_LOOSE_ROWS, loose


def _skill_of(path: Path) -> str:
    path = path.parent if path.name == WORDS_FILE else path
    stem = (path.resolve() if path.name in ("", "..") else path).stem
    return stem.encode(errors="replace").decode().strip() or _SKILL_OF_LOOSE_ROWS
