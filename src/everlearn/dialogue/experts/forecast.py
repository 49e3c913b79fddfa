"""What the reply is likely to hold, by kernel ridge regression from the taught turns."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from everlearn.dialogue.experts.context import BLOCK_SIZES
from everlearn.dialogue.experts.sketch import Sketch, sources_stated
from everlearn.metrics.replies import grams

# How much a squared distance in each block of the context counts.
_BLOCK_WEIGHTS = {"user": 0.2, "system": 0.07, "earlier": 0.05, "state": 0.05, "crux": 0.2, "meaning": 0.25}
_LONGEST_GRAM = 4
_RIDGES = (0.03, 0.1, 0.3, 1.0, 2.0)
_SKETCHES_OF_A_LARGE_SCRIPT = 120
_FEW_TURNS = 100
_TEXT_ALONE = 0.25
_TURNS_FOR_EACH_UNIT_OF_RIDGE = 300  # A few turns say nothing of each other, and must each be followed.
_MOST_GRAMS = 5000
_RANK = 320
_TURNS_TO_CHOOSE_THE_RIDGE_ON = 800


def variety(sketches: int) -> float:
    """Near 0 for a script, where one sketch is right, and near 1 for free talk, where many come close."""
    return sketches**2 / (sketches**2 + _SKETCHES_OF_A_LARGE_SCRIPT**2)


@dataclass(frozen=True)
class Expected:
    overlaps: np.ndarray
    """Of each sketch's n-grams with the reply's."""
    size: float
    sources: np.ndarray
    """The chance that the reply states the value from each source."""


@dataclass(frozen=True)
class Forecast:
    contexts: np.ndarray
    coefficients: np.ndarray
    mean: np.ndarray
    wordings: np.ndarray
    """Each sketch's n-grams, in a few directions that hold most of them."""
    sizes: np.ndarray

    @classmethod
    def fit(cls, contexts: np.ndarray, said: np.ndarray, sketches: Sequence[Sketch], seed: int) -> Forecast:
        """`said` numbers the sketch of each context."""
        random = np.random.default_rng(seed)
        wordings, sizes = _wordings(sketches, np.bincount(said, minlength=len(sketches)), random)
        # In a script, a short reply is as much of an answer as a long one.
        votes = wordings / sizes[:, None] ** ((1 - variety(len(sketches))) / 2)
        wordings /= np.sqrt(sizes)[:, None]
        targets = np.column_stack([votes, sizes, sources_stated(sketches)])[said]
        mean = targets.mean(0)
        targets -= mean
        points = _Points(contexts, len(contexts))
        kernel = points.likeness(points)
        ridge = _best_ridge(kernel, targets[:, : wordings.shape[1]], random)
        kernel[np.diag_indices_from(kernel)] += ridge
        return cls(contexts, np.linalg.solve(kernel, targets), mean, wordings, sizes)

    @cached_property
    def _points(self) -> _Points:
        return _Points(self.contexts, len(self.contexts))

    def expect(self, context: np.ndarray) -> Expected:
        guess = (
            self.mean
            + self._points.likeness(_Points(context[None], len(self.contexts)))[0] @ self.coefficients
        )
        rank = self.wordings.shape[1]
        return Expected(self.wordings @ guess[:rank], max(1.0, guess[rank]), guess[rank + 1 :].clip(0, 1))

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Forecast:
        return cls(**arrays)


class _Points:
    """Contexts, scaled, and parted into the user's last text and the rest."""

    def __init__(self, contexts: np.ndarray, turns_taught: int) -> None:
        # A few turns cannot show which words and circumstances matter, so the encoder counts for more.
        weights = _BLOCK_WEIGHTS | {
            "meaning": _BLOCK_WEIGHTS["meaning"] + _FEW_TURNS / (_FEW_TURNS + turns_taught)
        }
        sizes = [*BLOCK_SIZES.values(), contexts.shape[1] - sum(BLOCK_SIZES.values())]
        scaled = contexts * np.sqrt(np.repeat(list(weights.values()), sizes), dtype=np.float32)
        is_text = np.repeat([name in ("user", "meaning") for name in _BLOCK_WEIGHTS], sizes)
        self._parts = [np.compress(chosen, scaled, axis=1) for chosen in (is_text, ~is_text)]
        self._squares = [np.vecdot(part, part) for part in self._parts]

    def likeness(self, others: _Points) -> np.ndarray:
        """Like words count for something in any circumstances, and for more in like ones."""
        text, rest = (self._gaussian(others, part) for part in range(2))
        rest *= 1 - _TEXT_ALONE
        rest += _TEXT_ALONE * text
        return np.multiply(text, rest, out=text)

    def _gaussian(self, others: _Points, part: int) -> np.ndarray:
        exponents = others._parts[part] @ self._parts[part].T
        exponents *= 2
        exponents -= self._squares[part]
        exponents -= others._squares[part][:, None]
        return np.exp(exponents, out=exponents)


def _best_ridge(kernel: np.ndarray, targets: np.ndarray, random: np.random.Generator) -> float:
    """By leave-one-out error: scripted replies want almost none, and people's want much more."""
    chosen = random.permutation(len(kernel))[:_TURNS_TO_CHOOSE_THE_RIDGE_ON]
    scales, vectors = np.linalg.eigh(kernel[np.ix_(chosen, chosen)])
    projected = vectors.T @ targets[chosen]

    def error(ridge: float) -> float:
        inverse = vectors / (scales + ridge)
        return float(np.square(inverse @ projected / np.vecdot(inverse, vectors)[:, None]).sum())

    return min(min(_RIDGES, key=error), len(kernel) / _TURNS_FOR_EACH_UNIT_OF_RIDGE)


def _wordings(
    sketches: Sequence[Sketch], uses: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Vectors whose products are the n-grams that two sketches share, and how many each has."""
    bags = [
        dict.fromkeys(gram for size in range(1, _LONGEST_GRAM + 1) for gram in grams(words, size))
        for words in (sketch.words() for sketch in sketches)
    ]
    counts: Counter[tuple[str, ...]] = Counter()
    for bag, count in zip(bags, uses.tolist(), strict=True):
        counts.update(dict.fromkeys(bag, count))
    places = {gram: place for place, (gram, _) in enumerate(counts.most_common(_MOST_GRAMS))}
    matrix = np.zeros((len(bags), len(places)), np.float32)
    for number, bag in enumerate(bags):
        matrix[number, [places[gram] for gram in bag if gram in places]] = 1
    mixed: np.ndarray = matrix.T
    if len(matrix) > _RANK:  # A randomised range finder, with one power step.
        mixed = matrix.T @ (matrix @ (matrix.T @ random.standard_normal((len(matrix), _RANK), np.float32)))
    return matrix @ np.linalg.qr(mixed).Q, np.array([len(bag) for bag in bags], np.float32)
