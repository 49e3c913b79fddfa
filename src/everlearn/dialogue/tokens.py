"""Cutting text into words, and finding known values among them."""

import unicodedata
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import regex

from everlearn.words import UNSPACED

_LETTER = rf"[\w--[{UNSPACED}]]"
# A number keeps its inner marks, so that the 4 of "4.5" or "4:30" is never taken for a value.
# A word keeps the signs that part "C++" from "C#".
_TOKEN = regex.compile(rf"(?V1)(?:(?<=\d)[.,:](?=\d)|{_LETTER})+(?:[+#]++(?!\w))?|(?=\S)\X")
_AMOUNT = regex.compile(r"(?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d+)?")
_LATIN_MARK = regex.compile(r"(?<=\p{Latin})\p{M}+")


class Token(NamedTuple):
    text: str
    key: str
    """Equal for spellings that differ only in case, accents or a number's padding."""
    start: int
    end: int
    is_word: bool


class Mention(NamedTuple):
    key: str
    """The keys of the value's words, joined by spaces."""
    first: int
    last: int
    """The indices of its first and last tokens."""


@lru_cache(maxsize=2**16)
def _described(text: str) -> tuple[str, bool]:
    key = _LATIN_MARK.sub("", unicodedata.normalize("NFKD", text)).casefold().replace("&", "and")
    if _AMOUNT.fullmatch(key):
        key = key.replace(",", "")
        key = key.rstrip("0").rstrip(".") if "." in key else key
    return key, any(map(str.isalnum, key))


def tokenize(text: str) -> list[Token]:
    return [
        Token(match[0], key, match.start(), match.end(), is_word)
        for match in _TOKEN.finditer(text)
        for key, is_word in [_described(match[0])]
    ]


@lru_cache(maxsize=2**16)
def value_key(value: str) -> str:
    """Punctuation is left out, so that `555-0101` is `555 0101`."""
    return " ".join(key for key, is_word in map(_described, _TOKEN.findall(value)) if is_word)


def find_values(
    tokens: Sequence[Token], is_value: Callable[[Mention], bool], lengths: Callable[[str], Iterable[int]]
) -> Iterator[Mention]:
    """From left to right, the longest value at each place. `lengths` gives, longest first, how many words
    the values that start with a word have."""
    places = [index for index, token in enumerate(tokens) if token.is_word]
    keys, start = [tokens[index].key for index in places], 0
    while start < len(keys):
        for end in (start + length for length in lengths(keys[start]) if start + length <= len(keys)):
            if is_value(mention := Mention(" ".join(keys[start:end]), places[start], places[end - 1])):
                yield mention
                start = end - 1
                break
        start += 1


def lengths_by_first_word(keys: Iterable[str]) -> dict[str, list[int]]:
    lengths = defaultdict(set)
    for key in keys:
        lengths[key.partition(" ")[0]].add(key.count(" ") + 1)
    return {word: sorted(counts, reverse=True) for word, counts in lengths.items()}


def has_digit(key: str) -> bool:
    return any(map(str.isdigit, key))


def code_of(text: str) -> int:
    """A hash that is the same in every process, as Python's own is not."""
    return zlib.crc32(text.encode())
