"""From an encoder's reading to one vector for the utterance."""

import json
from functools import lru_cache
from importlib import resources
from itertools import pairwise

import numpy as np

from everlearn.encoder import Encoder, Reading
from everlearn.vectors import hashed, unit
from everlearn.words import likeness, word_spans

_SPELLING_SIZE = 512
# The last layer's mean carries meaning, a later-middle one's phrasing, the first one's maximum
# keywords, and hashed spelling what the encoder's vocabulary cannot: typos and product names.
_BLOCK_WEIGHTS = np.array([1.2, 1.0, 1.0, 0.5], np.float32)


@lru_cache(maxsize=2**13)
def _word_spelling(word: str) -> np.ndarray:
    marked = f"<{word}>"
    grams = (marked[start : start + size] for size in (3, 4) for start in range(len(marked) - size + 1))
    return hashed([word, *grams], _SPELLING_SIZE)


def _spelling(text: str) -> np.ndarray:
    text = likeness(text)
    words = [text[start:end] for start, end in word_spans(text) if text[start].isalnum()]
    pairs = hashed(map(" ".join, pairwise(["^", *words, "$"])), _SPELLING_SIZE)
    return unit(sum(map(_word_spelling, dict.fromkeys(words)), pairs))


def _pooled(reading: Reading) -> np.ndarray:
    states, depth = reading.states, len(reading.states) - 1
    return unit(np.stack([states[-1].sum(0), states[round(2 * depth / 3)].sum(0), states[1].max(0)]))


class SentenceSpace:
    """Features with unit variance, centred on everyday talk so that all encoders give like distances."""

    def __init__(self, origin: np.ndarray) -> None:
        self.origin = origin
        blocks, width = origin.shape
        self.block_starts = np.arange(blocks + 1) * width
        self.size = blocks * width + _SPELLING_SIZE
        self._scales = unit(_BLOCK_WEIGHTS) * np.float32(self.size**0.5)

    @classmethod
    def of(cls, encoder: Encoder) -> SentenceSpace:
        return cls(np.mean(encoder.map(_pooled, background("talk")), axis=0))

    def features(self, reading: Reading) -> np.ndarray:
        pooled = unit(_pooled(reading) - self.origin) * self._scales[:-1, None]
        return np.concatenate([pooled.ravel(), _spelling(reading.text) * self._scales[-1]])


def background(kind: str) -> list[str]:
    return json.loads(resources.files(__package__).joinpath("background.json").read_bytes())[kind]
