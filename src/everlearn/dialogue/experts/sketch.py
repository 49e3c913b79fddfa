"""A sketch is a taught reply with its values taken out, and a note of where each came from."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from everlearn.dialogue.experts.lexicon import NUMBER, SHAPES, Value
from everlearn.dialogue.experts.situation import Situation
from everlearn.dialogue.index import stems_of
from everlearn.dialogue.tokens import tokenize, value_key

COUNT = "how many fit"


class Gap(NamedTuple):
    kind: str
    rows: tuple[int, ...] = ()
    """The reply's rows that hold it, numbered as it comes to them. With none, the user said it."""
    was_asked: bool = False
    cue: tuple[str, str] = ("", "")
    """The words on either side of what the user said."""
    rank: int = 0
    """Which of the different values of its kind, among those that the user said."""

    @property
    def source(self) -> Gap:
        """Where the value comes from, without the particulars."""
        return Gap(self.kind, self.rows[:1], rank=self.rank)


class Sketch(NamedTuple):
    texts: tuple[str, ...]
    """Before, between and after the gaps."""
    gaps: tuple[Gap, ...]
    strays: tuple[str, ...] = ()
    """Values that stay in the text, because they came from neither the table nor the user."""

    def words(self) -> list[str]:
        words = [token.key for token in tokenize(self.texts[0])]
        for gap, text in zip(self.gaps, self.texts[1:], strict=True):
            words += [f"@{gap.kind}", *(token.key for token in tokenize(text))]
        return words

    def stems(self) -> tuple[str, ...]:
        return stems_of(value_key(" ".join(self.texts)))

    def filled(self, values: Sequence[str]) -> str:
        return self.texts[0] + "".join(
            value + text for value, text in zip(values, self.texts[1:], strict=True)
        )

    @classmethod
    def from_json(cls, row: Sequence) -> Sketch:
        texts, gaps, strays = row
        frozen = (Gap(kind, tuple(rows), asked, tuple(cue), rank) for kind, rows, asked, cue, rank in gaps)
        return cls(tuple(texts), tuple(frozen), tuple(strays))


def sources_of(sketches: Sequence[Sketch]) -> list[Gap]:
    return list(dict.fromkeys(gap.source for sketch in sketches for gap in sketch.gaps))


def sources_stated(sketches: Sequence[Sketch]) -> np.ndarray:
    """(sketches, sources): 1 where the sketch has a gap from the source."""
    places = {source: place for place, source in enumerate(sources_of(sketches))}
    stated = np.zeros((len(sketches), len(places)), np.float32)
    for number, sketch in enumerate(sketches):
        stated[number, [places[gap.source] for gap in sketch.gaps]] = 1
    return stated


def rows_stated(situation: Situation, values: Sequence[Value]) -> np.ndarray:
    """For each row, how much of a reply it could have given. What nobody has said yet counts most."""
    weights = np.zeros(len(situation.index.spellings))
    heard = situation.told | {value.key for value in situation.asked}
    for value in values:
        weights[value.number] = 1.0 if value.key in heard else 1.5
    weights[0] = 0
    return weights[situation.index.codes].sum(1)


def sketch_of(situation: Situation, text: str, values: Sequence[Value]) -> tuple[Sketch, int | None]:
    """Also the row that the reply speaks of first, if any."""
    index, asked = situation.index, {value.key: value for value in reversed(situation.asked)}
    rows = _rows_used(situation, values, asked.keys())
    texts, gaps, strays, position = [], [], [], 0
    said: dict[str, list[str]] = {}
    for value in values:
        holders = tuple(n for n, row in enumerate(rows) if value.number and value.number in index.codes[row])
        is_echoed_number = (
            NUMBER in value.kinds and value.key in asked and asked[value.key].after == value.after
        )
        if holders and not is_echoed_number:
            places = np.flatnonzero(index.codes[rows[holders[0]]] == value.number)
            holders = tuple(n for n in holders if index.codes[rows[n], places[0]] == value.number)
            gap = Gap(index.columns[places[0]], holders, value.key in asked)
        elif source := asked.get(value.key):
            kind = NUMBER if NUMBER in source.kinds else source.kinds[0]
            keys = said.setdefault(kind, [])
            keys += [] if value.key in keys else [value.key]
            is_open = kind in SHAPES or len(situation.wanted[kind][0]) > 1
            gap = Gap(
                kind, (), True, (source.before, source.after) if is_open else ("", ""), keys.index(value.key)
            )
        elif _is_count(situation, value):
            gap = Gap(COUNT)
        else:
            strays.append(value.key)
            continue
        texts.append(text[position : value.span[0]])
        gaps.append(gap)
        position = value.span[1]
    return Sketch((*texts, text[position:]), tuple(gaps), tuple(strays)), rows[0] if rows else None


def _is_count(situation: Situation, value: Value) -> bool:
    return situation.matches > 1 and value.key == str(situation.matches)


def _rows_used(situation: Situation, values: Sequence[Value], asked: Collection[str]) -> list[int]:
    """The fewest rows that hold the reply's values, in the order in which it turns to them."""
    codes = situation.index.codes
    rows: list[tuple[tuple[int, int], int]] = []
    left = [value for value in values if value.number]
    while left:
        stated = rows_stated(situation, left)
        tied = np.flatnonzero(stated == stated.max())
        row = int(tied[situation.relevance[tied].argmax()])
        own = [value for value in left if value.number in codes[row]]
        left = [value for value in left if value.number not in codes[row]]
        news = [value for value in own if value.key not in asked]
        # Repeating a wish that a row fails, as in "nothing Thai in the north", is not speaking of that row.
        is_echo = not news and (
            bool(rows) or situation.misses[row] > 0 or all(NUMBER in v.kinds for v in own)
        )
        is_chance = len(own) == 1 and _is_count(situation, own[0])
        if not is_echo and not is_chance:
            rows.append((min(value.span for value in news or own), row))
    return [row for _, row in sorted(rows)]
