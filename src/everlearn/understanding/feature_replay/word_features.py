"""From an encoder's reading to one vector for each word."""

from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

from everlearn.encoder import Reading
from everlearn.vectors import hashed, unit
from everlearn.words import likeness, word_spans

_FORM_SIZE = 128
_STEPS_IN_A_UNIT = 16
_CONTEXT_DECAY = 0.5


@dataclass(frozen=True)
class Words:
    spans: np.ndarray
    """The start and end of each word that the encoder read."""
    codes: np.ndarray
    """A row of int8 for each word, so that a large lesson fits in memory."""


def decoded(codes: np.ndarray) -> np.ndarray:
    return np.multiply(codes, 1 / _STEPS_IN_A_UNIT, dtype=np.float32)


def words_of(reading: Reading) -> Words:
    """Each word's states in three layers, fading sums of the words on each side, and its written form."""
    text, tokens, depth = reading.text, np.array(reading.offsets), len(reading.states) - 1
    bounds = word_spans(text[: tokens.max()])
    spans = np.array(bounds, np.int64).reshape(-1, 2)
    overlaps = (tokens[:, 0] < spans[:, 1:]) & (tokens[:, 1] > spans[:, :1])
    layers = reading.states[[1, round(2 * depth / 3), depth]]
    low, middle, top = unit(overlaps.astype(np.float32) @ layers) * layers.shape[-1] ** 0.5
    before, context = _fading(len(spans)), (low + middle) * 0.5**0.5
    whole = np.broadcast_to(top.sum(0) / max(len(top), 1), top.shape)
    forms = [_form(text[start:end], text[start - 1 : start].strip() == "") for start, end in bounds]
    rows = np.hstack(
        [low, middle, top, before @ context, before.T @ context, whole, np.reshape(forms, (-1, _FORM_SIZE))]
    )
    return Words(spans, np.rint(rows * _STEPS_IN_A_UNIT).clip(-127, 127).astype(np.int8))


@cache
def _fading(count: int) -> np.ndarray:
    behind = np.arange(count)[:, None] - np.arange(count)
    return np.where((behind > 0) & (behind < 6), _CONTEXT_DECAY ** (behind.clip(1) - 1), 0).astype(np.float32)


@lru_cache(maxsize=2**14)
def _form(word: str, is_spaced: bool) -> np.ndarray:
    """What an uncased encoder cannot see: capitals, digits, spacing, and words outside its vocabulary."""
    plain = likeness(word)
    shape = f"{word[0].isupper()} {word.isupper()} {word.isdigit() and min(len(word), 6)} {word.isalnum()}"
    return 4 * hashed([plain, f"{plain} again", f"-{plain[-3:]}", shape, f"spaced {is_spaced}"], _FORM_SIZE)
