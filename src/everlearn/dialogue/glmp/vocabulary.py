"""One growing vocabulary for input and output. Old ids never move."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, repeat

import numpy as np

from everlearn.dialogue.glmp.memory import Sample

UNK, PAD, EOS, SOS = range(4)
_SPECIAL = ("<unk word>", "<pad word>", "<eos word>", "<sos word>")  # No token has a space and brackets.


@dataclass(frozen=True)
class Encoded:
    """A sample as integers, made once."""

    tokens: np.ndarray
    """Every cell's, end to end."""
    widths: np.ndarray
    history_start: int
    relevant: np.ndarray
    targets: np.ndarray
    pointers: np.ndarray


class Vocabulary:
    def __init__(self, words: Iterable[str] = _SPECIAL, tags: Iterable[str] = ()) -> None:
        self.words = list(words)
        self.tags = set(tags)
        self._ids = {word: number for number, word in enumerate(self.words)}

    def __len__(self) -> int:
        return len(self.words)

    def __contains__(self, word: object) -> bool:
        return word in self._ids

    def grow(self, samples: Sequence[Sample]) -> None:
        words = dict.fromkeys(self.words)
        for sample in samples:
            replied = (word for word in sample.entities.values() if not sample.is_ordinary)
            words.update(dict.fromkeys(chain(_tokens(sample), replied, sample.sketch)))
            self.tags.update(sample.sketch[place] for place in sample.entities)
        self.words = list(words)
        self._ids = {word: number for number, word in enumerate(self.words)}

    def ids(self, words: Iterable[str]) -> np.ndarray:
        return np.fromiter(map(self._ids.get, words, repeat(UNK)), np.int32)

    def encode(self, sample: Sample) -> Encoded:
        return Encoded(
            tokens=self.ids(_tokens(sample)),
            widths=np.array([len(cell.tokens) for cell in sample.cells], np.int32),
            history_start=sample.history_start,
            relevant=np.array(sample.relevant()),
            targets=np.append(self.ids(sample.sketch), np.int64(EOS)),
            pointers=np.array(sample.pointers()),
        )


def _tokens(sample: Sample) -> Iterable[str]:
    return chain.from_iterable(cell.tokens for cell in sample.cells)
