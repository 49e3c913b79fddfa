"""One turn as GLMP sees it: a memory of cells, and the labels of its reply."""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from everlearn.dialogue.history import Utterance, exchanges, history_of, relevance
from everlearn.dialogue.index import FLAGS, Index, index_of
from everlearn.dialogue.tokens import has_digit, value_key
from everlearn.dialogues import Dialogue, Turn

NULL = "$$$$"
GLUED = "##"
"""Starts a word of an ordinary reply that follows the last one with no space."""
HISTORY_CELL_WIDTH = 4
_SAID = "said by the user"
_RANK = "row {}"
_ROWS_IN_MEMORY = 10
_WORDS_IN_MEMORY = 512


class Cell(NamedTuple):
    tokens: Sequence[str]
    copy: str
    """What a pointer to this cell says."""
    kinds: Sequence[str] = ()
    """In ordinary text, the tags that it may fill."""


@dataclass(frozen=True)
class Sample:
    cells: Sequence[Cell]
    """The knowledge base, then the history, then the null cell."""
    history_start: int
    is_ordinary: bool
    sketch: Sequence[str] = ()
    entities: Mapping[int, str] = field(default_factory=dict)
    """The value behind each tag, by its place in the sketch."""

    def pointers(self) -> list[int]:
        """The local label: the last cell with each entity, and the null cell elsewhere and for the end."""
        last, null = {cell.copy: place for place, cell in enumerate(self.cells)}, len(self.cells) - 1
        return [last.get(self.entities.get(place, NULL), null) for place in range(len(self.sketch) + 1)]

    def relevant(self) -> list[bool]:
        """The global label."""
        said = {NULL, *self.sketch, *self.entities.values()}
        return [cell.copy in said for cell in self.cells]

    def to_json(self) -> list[object]:
        return [self.cells, self.history_start, self.is_ordinary, self.sketch, list(self.entities.items())]

    @classmethod
    def from_json(cls, row: Sequence) -> Sample:
        cells, history_start, is_ordinary, sketch, entities = row
        return cls([Cell(*cell) for cell in cells], history_start, is_ordinary, sketch, dict(entities))


def samples_of(dialogue: Dialogue) -> Iterator[Sample]:
    """One for each answered turn."""
    if dialogue.facts is None:
        index = index_of(dialogue)
        for history, reply, _ in exchanges(dialogue, index.mentions):
            yield _with_ordinary_reply(_ordinary_memory(index, history), index, reply)
        return
    relations = {fact[-1]: fact[-2] for fact in reversed(dialogue.facts)}
    for memory, turn in zip(_token_memories(dialogue), dialogue.turns, strict=True):
        if turn.system is not None:
            words, types = turn.system.split(), relations if turn.entities is None else turn.entities
            sketch = [f"@{types[word]}" if word in types else word for word in words]
            yield replace(memory, sketch=sketch, entities={i: w for i, w in enumerate(words) if w in types})


def memory_of(dialogue: Dialogue, known_words: Container[str]) -> Sample:
    """For the last turn, which has no reply yet."""
    if dialogue.facts is None:
        index = index_of(dialogue)
        # A rank past the lessons' longest table would be an unknown word, and draw the pointer.
        ranks = sum(_RANK.format(rank) in known_words for rank in range(_ROWS_IN_MEMORY))
        return _ordinary_memory(index, history_of(dialogue, index.mentions), ranks)
    *_, last = _token_memories(dialogue)
    return last


def _token_memories(dialogue: Dialogue) -> Iterator[Sample]:
    facts = [Cell(fact[::-1], fact[-1]) for fact in reversed(dialogue.facts or ())]
    history: list[Cell] = []
    for number, turn in enumerate(dialogue.turns, start=1):
        history += _placed(_token_cells(turn, is_user=True), "$u", number)
        yield _memory(facts, history, is_ordinary=False)
        history += _placed(_token_cells(turn, is_user=False), "$s", number)


def _token_cells(turn: Turn, *, is_user: bool) -> list[Cell]:
    return [Cell((word,), word) for word in (turn.user if is_user else turn.system or "").split()]


def _placed(words: Sequence[Cell], speaker: str, turn: int) -> list[Cell]:
    return [Cell((w.tokens[0], speaker, f"turn{turn}", f"word{i}"), *w[1:]) for i, w in enumerate(words)]


def _memory(facts: Sequence[Cell], history: Sequence[Cell], *, is_ordinary: bool) -> Sample:
    null = Cell((NULL,), NULL)
    words = history[-_WORDS_IN_MEMORY:] or _placed([null], "$u", 1)
    return Sample([*facts, *words, null], len(facts), is_ordinary)


def _ordinary_memory(index: Index, history: Sequence[Utterance], ranks: int = _ROWS_IN_MEMORY) -> Sample:
    """A value is known by its column and the order in which it came up, and a row by its rank, so that
    rows that no lesson has seen are like any other."""
    aliases: dict[str, str] = {}
    words: list[Cell] = []
    turn = 0
    for utterance in history:
        turn += utterance.is_user
        cells = [cell for cell, _ in _ordinary_words(index, utterance)]
        for place, cell in enumerate(cells):
            if cell.kinds and _SAID not in cell.kinds:
                count = sum(alias.startswith(f"{cell.kinds[0]} #") for alias in aliases.values())
                alias = aliases.setdefault(value_key(cell.copy), f"{cell.kinds[0]} #{count}")
                cells[place] = cell._replace(tokens=(alias,))
        words += _placed(cells, "$u" if utterance.is_user else "$s", turn)
    facts = []
    for rank, row in enumerate(np.argsort(-relevance(index, history), kind="stable")[:ranks]):
        for column, value in index.rows[row].items():
            key = value_key(value)
            head = f"{column} {key}" if key in FLAGS else aliases.get(key, f"{column} #new")
            facts.append(Cell((head, f"{column}:", _RANK.format(rank)), value, (column,)))
    return _memory(facts[::-1], words, is_ordinary=True)


def _ordinary_words(index: Index, utterance: Utterance) -> Iterator[tuple[Cell, str]]:
    """Each word or value as a cell, and as a reply would write it: with its case, and whether it is glued."""
    spans = []
    for mention in utterance.mentions:
        spelling = index.spellings[number := index.numbers[mention.key]]
        spans.append((*utterance.span(mention, spelling), Cell((), spelling, index.columns_of[number])))
    covered = {offset for start, end, _ in spans for offset in range(start, end)}
    for token in utterance.tokens:
        if token.start not in covered:
            kinds = (_SAID,) if utterance.is_user and has_digit(token.key) else ()
            spans.append((token.start, token.end, Cell((token.key,), token.text, kinds)))
    for start, _, cell in sorted(spans, key=lambda span: span[0]):
        yield cell, GLUED if start and not utterance.text[start - 1].isspace() else ""


def _with_ordinary_reply(memory: Sample, index: Index, reply: Utterance) -> Sample:
    said = {cell.copy for cell in memory.cells if _SAID in cell.kinds}
    sketch, entities = [], {}
    for place, (cell, glue) in enumerate(_ordinary_words(index, reply)):
        kinds = cell.kinds or ((_SAID,) if cell.copy in said else ())
        sketch.append(f"{glue}@{kinds[0]}" if kinds else glue + cell.copy)
        if kinds:
            entities[place] = cell.copy
    return replace(memory, sketch=sketch, entities=entities)
