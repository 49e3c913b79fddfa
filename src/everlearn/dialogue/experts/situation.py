"""Where a dialogue stands before a reply: what was asked for, what was told, and which rows fit."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from everlearn.dialogue.experts.lexicon import NUMBER, Lexicon, Value
from everlearn.dialogue.history import Utterance, relevance
from everlearn.dialogue.index import FLAGS, Index, stems_of
from everlearn.dialogue.tokens import value_key

ANY_COLUMN = ""


class Situation:
    def __init__(self, index: Index, history: Sequence[Utterance], lexicon: Lexicon) -> None:
        self.index, self.history, self.lexicon = index, history, lexicon
        self.values = [lexicon.values(index, utterance) for utterance in history]
        self.relevance = relevance(index, history)

    @cached_property
    def asked(self) -> list[Value]:
        """What the user has named, latest utterance first."""
        pairs = zip(reversed(self.history), reversed(self.values), strict=True)
        return [value for utterance, values in pairs if utterance.is_user for value in values]

    @cached_property
    def told(self) -> set[str]:
        pairs = zip(self.history, self.values, strict=True)
        return {value.key for utterance, values in pairs if not utterance.is_user for value in values}

    @cached_property
    def wanted(self) -> dict[str, tuple[list[Value], bool]]:
        """For each kind, the values that the user named last, and whether that was just now."""
        wanted: dict[str, tuple[list[Value], bool]] = {}
        for utterance, values in zip(self.history, self.values, strict=True):
            for kind in dict.fromkeys(kind for value in values for kind in value.kinds if utterance.is_user):
                wanted[kind] = (
                    [value for value in values if kind in value.kinds],
                    utterance is self.history[-1],
                )
        return wanted

    @cached_property
    def conflicts(self) -> np.ndarray:
        """(rows, columns): whether the row lacks what the user wants in that column."""
        codes = self.index.codes
        conflicts = np.zeros(codes.shape, bool)
        for place, column in enumerate(self.index.columns):
            if column in self.wanted:
                conflicts[:, place] = True
                for value in self.wanted[column][0]:
                    # A value of several columns, such as a station, may have been meant for any of them.
                    for other in self.index.columns_of[value.number]:
                        conflicts[:, place] &= codes[:, self.index.columns.index(other)] != value.number
        return conflicts

    @cached_property
    def misses(self) -> np.ndarray:
        """How many firm wishes each row fails."""
        return self.conflicts[:, np.array([self.is_firm(column) for column in self.index.columns], bool)].sum(
            1
        )

    def is_firm(self, column: str) -> bool:
        """Whether the user wants a value in it. A bare number is too often about something else to count."""
        return column in self.wanted and not all(NUMBER in value.kinds for value in self.wanted[column][0])

    def heeded(self, row: int) -> dict[str, bool]:
        """For each column in which the user has just asked for a value, whether the row has it. Under
        `ANY_COLUMN`, whether anything at all points to the row."""
        pairs = zip(self.index.columns, self.conflicts[row].tolist(), strict=True)
        heeded = {
            column: not conflict for column, conflict in pairs if self.wanted.get(column, ((), False))[1]
        }
        return heeded | {ANY_COLUMN: bool(self.relevance[row] > 0 or len(self.index.rows) == 1)}

    @cached_property
    def is_topic(self) -> np.ndarray:
        """For each row, whether it is the one that was last named, with no other wish since."""
        index, rows = self.index, np.ones(len(self.index.rows), bool)
        for utterance, values in zip(reversed(self.history), reversed(self.values), strict=True):
            if names := [value.number for value in values if self._is_name(value)]:
                return rows & np.isin(index.codes, names).any(1)
            for value in values if utterance.is_user else ():
                if value.number and NUMBER not in value.kinds:
                    rows &= (index.codes == value.number).any(1)
        return np.zeros_like(rows)

    def _is_name(self, value: Value) -> bool:
        is_unique = value.number and self.index.rarity[value.number] == 1
        return bool(is_unique and NUMBER not in value.kinds and value.key not in self.lexicon.categories)

    @property
    def matches(self) -> int:
        return int((self.misses == 0).sum())

    @cached_property
    def stems_asked(self) -> frozenset[str]:
        return frozenset().union(*(utterance.stems for utterance in self.history if utterance.is_user))

    def stems_in(self, row: int | None) -> set[str]:
        cells = () if row is None else self.index.rows[row].values()
        return {stem for cell in cells for stem in stems_of(value_key(cell))}

    def traits(self, row: int | None) -> list[tuple[str, str]]:
        """What a reply may say of a row in words of its own, as in "has parking" or "is sold out"."""
        traits = []
        for column in () if row is None else self.index.columns:
            cell = self.index.rows[row or 0].get(column, "").casefold()
            if cell in FLAGS:
                traits.append((column, "yes" if FLAGS[cell] else "no"))
            else:
                traits.append((column, "empty" if not cell else "zero" if cell == "0" else "filled"))
        return traits

    def categories(self, row: int | None) -> dict[str, str]:
        """Cells that may decide what is said, as a status decides whether an order can be cancelled."""
        cells = () if row is None else self.index.rows[row].items()
        keys = {column: value_key(cell) for column, cell in cells}
        return {column: key for column, key in keys.items() if key in self.lexicon.categories or key in FLAGS}
