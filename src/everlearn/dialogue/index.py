"""A table arranged for finding its values in text, and the rows that hold them."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any, cast

import numpy as np
import regex

from everlearn.dialogue.facts import rows_from
from everlearn.dialogue.tokens import Mention, Token, find_values, lengths_by_first_word, value_key
from everlearn.dialogues import Dialogue

# These answer a question about a row. In a sentence they are words, and no value.
FLAGS = {"yes": True, "true": True, "no": False, "false": False}
_NUMBER = regex.compile(r"\D{0,3}?(-?\d[\d,]{0,20}(?:\.\d+)?)(?::(\d\d))?([\D]*)")
_LONGEST_CODE = 2
_STEM_LENGTH = 5


def index_of(dialogue: Dialogue) -> Index:
    """Made once for each table, and kept with it."""
    holder = cast(Any, dialogue.kb if dialogue.facts is None else dialogue.facts)
    if not hasattr(holder, "index_"):
        holder.index_ = Index(list(holder) if dialogue.facts is None else rows_from(holder))
    return holder.index_


class Index:
    """Values are numbered from 1, and 0 is an empty cell."""

    def __init__(self, rows: Sequence[Mapping[str, str]]) -> None:
        self.rows = rows
        self.columns = list(dict.fromkeys(column for row in rows for column in row))
        self.numbers: dict[str, int] = {}
        self.spellings = [""]
        self.codes = np.zeros((len(rows), len(self.columns)), np.intp)
        self.columns_of: list[list[str]] = [[]]
        for place, column in enumerate(self.columns):
            cells = [row.get(column, "") for row in rows]
            numbered = {cell: self._number(cell, column) for cell in dict.fromkeys(cells)}
            self.codes[:, place] = [numbered[cell] for cell in cells]
        self._lengths = lengths_by_first_word(self.numbers)

    def _number(self, cell: str, column: str) -> int:
        if not cell:
            return 0
        number = self.numbers.setdefault(value_key(cell) or cell, len(self.spellings))
        if number == len(self.spellings):
            self.spellings.append(cell)
            self.columns_of.append([])
        if column not in self.columns_of[number]:
            self.columns_of[number].append(column)
        return number

    def lengths(self, first_word: str) -> Sequence[int]:
        return self._lengths.get(first_word, ())

    def holds(self, mention: Mention, tokens: Sequence[Token]) -> bool:
        if mention.key not in self.numbers or mention.key in FLAGS:
            return False
        if len(mention.key) > _LONGEST_CODE or not (mention.key.isascii() and mention.key.isalpha()):
            return True
        # The size "S" is not the end of "it's", and the state "IN" is not "in".
        before = tokens[mention.first - 1].text if mention.first else ""
        spelled = self.spellings[self.numbers[mention.key]]
        return (
            before not in ("'", "\N{RIGHT SINGLE QUOTATION MARK}") and tokens[mention.first].text in spelled
        )

    def mentions(self, tokens: Sequence[Token]) -> list[Mention]:
        return list(find_values(tokens, lambda mention: self.holds(mention, tokens), self.lengths))

    @cached_property
    def rarity(self) -> np.ndarray:
        """For each value: 1 if only one row holds it, and less the more do."""
        counts = np.bincount(self.codes.ravel(), minlength=len(self.spellings)).clip(
            1, max(1, len(self.rows))
        )
        return (1 - np.log(counts) / math.log(len(self.rows) + 2)).astype(np.float32)

    @cached_property
    def amounts(self) -> np.ndarray:
        """For each value, the one number in it, as in "$12", "3 miles" or "9:30". Otherwise NaN."""
        return np.array([amount_in(spelling) for spelling in self.spellings])

    @cached_property
    def _stem_shares(self) -> dict[str, tuple[list[int], list[float]]]:
        holders = defaultdict(list)
        for key, number in self.numbers.items():
            for stem in () if key in FLAGS else stems_of(key):
                holders[stem].append(number)
        totals = [0.0] * len(self.spellings)
        for numbers in holders.values():
            for number in numbers:
                totals[number] += len(numbers) ** -0.5
        return {stem: (ids, [len(ids) ** -0.5 / totals[i] for i in ids]) for stem, ids in holders.items()}

    def sole_holder(self, stem: str) -> int:
        """The one value that has this stem, or 0."""
        holders, _ = self._stem_shares.get(stem, ((), ()))
        return holders[0] if len(holders) == 1 else 0

    def knows(self, stems: Sequence[str]) -> bool:
        """Whether there are stems, and each is in some value."""
        return bool(stems) and all(stem in self._stem_shares for stem in stems)

    def overlap(self, stems: frozenset[str]) -> np.ndarray:
        """For each value, the share of its words that these stems name. Rarer words count for more."""
        shares = np.zeros(len(self.spellings), np.float32)
        for stem in sorted(stems & self._stem_shares.keys()):
            numbers, weights = self._stem_shares[stem]
            shares[numbers] += weights
        return shares


@lru_cache(maxsize=2**16)
def stems_of(key: str) -> tuple[str, ...]:
    """Rough enough that "moderately" finds "moderate", and "pizzas" finds "Pizza Hut"."""
    words = key.replace("_", " ").split()
    stems = (word[:_STEM_LENGTH].removesuffix("s") if word.isalpha() else word for word in words)
    return tuple(dict.fromkeys(stem for stem in stems if len(stem) > _LONGEST_CODE or not stem.isascii()))


@lru_cache(maxsize=2**16)
def amount_in(text: str) -> float:
    match = _NUMBER.fullmatch(text)
    if not match:
        return math.nan
    amount = float(match[1].replace(",", "")) + int(match[2] or 0) / 60
    half = match[3].strip().lower()
    return amount % 12 + 12 * (half == "pm") if half in ("am", "pm") else amount
