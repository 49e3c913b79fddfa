"""Filling a sketch's gaps so that what it says is true of the table and the dialogue, or not at all."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from everlearn.dialogue.experts.lexicon import Value
from everlearn.dialogue.experts.situation import Situation
from everlearn.dialogue.experts.sketch import COUNT, Gap, Sketch

_LATER_ROW_SURENESS = 0.5


class Filler:
    """`rows` are the candidates, likeliest first. A reply's first row is the first of them, and so on."""

    def __init__(self, situation: Situation, rows: Sequence[int], chances: np.ndarray) -> None:
        self.situation, self.rows, self._chances = situation, rows, chances
        self._asked = {value.number for value in situation.asked}

    def values(self, sketch: Sketch) -> list[str] | None:
        values = [self.value(gap) for gap in sketch.gaps]
        if None in values:
            return None
        # Two gaps that were taught with different values would otherwise give "north and north".
        sources = {gap.source for gap in sketch.gaps}
        if len({(gap.kind, value) for gap, value in zip(sketch.gaps, values, strict=True)}) < len(sources):
            return None
        contrasts = any(gap.kind != COUNT and not gap.rows for gap in sketch.gaps)
        if contrasts and not all(map(self.was_asked, sketch.gaps)):
            return None  # "No Thai in the north, but X serves Thai" is true only of what the user asked for.
        return [value or "" for value in values]

    def value(self, gap: Gap) -> str | None:
        situation = self.situation
        if gap.kind == COUNT:
            return str(situation.matches) if situation.matches > 1 else None
        if not gap.rows:
            said = self._said(gap)
            return said.spelling if said else None
        if gap.rows[-1] >= len(self.rows):
            return None
        rows = [self.rows[rank] for rank in gap.rows]
        cells = {situation.index.rows[row].get(gap.kind) for row in rows}
        fits_as_well = situation.misses[rows[-1]] <= situation.misses[self.rows[0]]
        return cells.pop() if len(cells) == 1 and fits_as_well else None

    def was_asked(self, gap: Gap) -> bool:
        """Whether a row's value that the user had named in the lesson was named now too."""
        return not (gap.rows and gap.was_asked) or self._codes(gap.kind)[gap.rows[0]] in self._asked

    def chances_of_being_right(self, sources: Sequence[Gap], chances: np.ndarray) -> np.ndarray:
        """From the chance that the right reply uses each source, the chance that it holds the value that
        each would give. Several rows, and the user, may all give one value."""
        values, table = [self.value(source) for source in sources], self.situation.index.rows
        by_value: dict[str | None, float] = defaultdict(float)
        for source, value, chance in zip(sources, values, chances.tolist(), strict=True):
            if source.rows == (0,):
                for row, share in zip(self.rows, self._chances.tolist(), strict=True):
                    by_value[table[row].get(source.kind)] += chance * share
            else:
                by_value[value] += chance * (_LATER_ROW_SURENESS if source.rows else 1.0)
        return np.array([0.0 if value is None else min(1.0, by_value[value]) for value in values], np.float32)

    def _codes(self, column: str) -> np.ndarray:
        return self.situation.index.codes[self.rows, self.situation.index.columns.index(column)]

    def _said(self, gap: Gap) -> Value | None:
        """The latest value of the kind, unless one stands beside the same words as in the lesson."""
        named = list({v.key: v for v in reversed(self.situation.asked) if gap.kind in v.kinds}.values())
        named.sort(key=self.situation.asked.index)
        if any(gap.cue):
            cued = max(named, key=lambda value: _shared(value, gap), default=None)
            if cued and _shared(cued, gap):
                return cued
        return named[gap.rank] if gap.rank < len(named) else None


def _shared(value: Value, gap: Gap) -> int:
    before, after = gap.cue
    return (value.before == before and before.isalpha()) + 2 * (value.after == after and after.isalpha())
