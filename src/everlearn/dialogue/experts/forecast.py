"""What the reply is likely to hold, by kernel ridge regression from the taught turns."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from everlearn.dialogue.experts.context import BLOCK_SIZES
from everlearn.dialogue.experts.sketch import Sketch
from everlearn.metrics.replies import grams

# How much a squared distance in each block of the context counts.
BLOCK_WEIGHTS = {"user": 0.3, "system": 0.15, "earlier": 0.05, "state": 0.04, "crux": 0.2, "meaning": 0.3}
GRAM_WEIGHTS = (1.0, 1.0, 1.0, 1.0)
RIDGES = (0.03, 0.1, 0.3, 1.0, 2.0)
_MOST_GRAMS = 5000
_RANK = 320
_TURNS_TO_CHOOSE_THE_RIDGE_ON = 800


def sources_of(sketches: Sequence[Sketch]) -> list[str]:
    return list(dict.fromkeys(gap.source for sketch in sketches for gap in sketch.gaps))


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
    def fit(cls, contexts: np.ndarray, said: np.ndarray, sketches: Sequence[Sketch], seed: int) -> "Forecast":
        """`said` numbers the sketch of each context."""
        random = np.random.default_rng(seed)
        wordings, sizes = _wordings(sketches, np.bincount(said, minlength=len(sketches)), random)
        sources = {source: place for place, source in enumerate(sources_of(sketches))}
        stated = np.zeros((len(sketches), len(sources)), np.float32)
        for number, sketch in enumerate(sketches):
            stated[number, [sources[gap.source] for gap in sketch.gaps]] = 1
        targets = np.column_stack([wordings, sizes, stated])[said]
        mean = targets.mean(0)
        targets -= mean
        points = _scaled(contexts)
        kernel = _kernel(points, np.vecdot(points, points), points)
        ridge = _best_ridge(kernel, targets[:, : wordings.shape[1]], random)
        kernel[np.diag_indices_from(kernel)] += ridge
        return cls(contexts, np.linalg.solve(kernel, targets), mean, wordings, sizes)

    @cached_property
    def _points(self) -> tuple[np.ndarray, np.ndarray]:
        points = _scaled(self.contexts)
        return points, np.vecdot(points, points)

    def expect(self, context: np.ndarray) -> Expected:
        guess = self.mean + _kernel(*self._points, _scaled(context[None]))[0] @ self.coefficients
        rank = self.wordings.shape[1]
        return Expected(self.wordings @ guess[:rank], max(1.0, guess[rank]), guess[rank + 1 :].clip(0, 1))

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Forecast":
        return cls(**arrays)


def _scaled(contexts: np.ndarray) -> np.ndarray:
    sizes = [*BLOCK_SIZES.values(), contexts.shape[1] - sum(BLOCK_SIZES.values())]
    return contexts * np.sqrt(np.repeat(list(BLOCK_WEIGHTS.values()), sizes), dtype=np.float32)


def _kernel(points: np.ndarray, squares: np.ndarray, others: np.ndarray) -> np.ndarray:
    exponents = 2 * (others @ points.T)
    exponents -= squares
    exponents -= np.vecdot(others, others)[:, None]
    return np.exp(exponents, out=exponents)


def _best_ridge(kernel: np.ndarray, targets: np.ndarray, random: np.random.Generator) -> float:
    """By leave-one-out error: scripted replies want almost none, and people's want much more."""
    chosen = random.permutation(len(kernel))[:_TURNS_TO_CHOOSE_THE_RIDGE_ON]
    scales, vectors = np.linalg.eigh(kernel[np.ix_(chosen, chosen)])
    projected = vectors.T @ targets[chosen]

    def error(ridge: float) -> float:
        inverse = vectors / (scales + ridge)
        return float(np.square(inverse @ projected / np.vecdot(inverse, vectors)[:, None]).sum())

    return min(RIDGES, key=error)


def _wordings(
    sketches: Sequence[Sketch], uses: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Vectors whose products are the sketches' weighted overlaps, and each sketch's overlap with itself."""
    bags = [
        {gram: weight for size, weight in enumerate(GRAM_WEIGHTS, start=1) for gram in grams(words, size)}
        for words in (sketch.words() for sketch in sketches)
    ]
    counts: Counter[tuple[str, ...]] = Counter()
    for bag, count in zip(bags, uses.tolist(), strict=True):
        counts.update(dict.fromkeys(bag, count))
    places = {gram: place for place, (gram, _) in enumerate(counts.most_common(_MOST_GRAMS))}
    matrix = np.zeros((len(bags), len(places)), np.float32)
    for number, bag in enumerate(bags):
        kept = [gram for gram in bag if gram in places]
        matrix[number, [places[gram] for gram in kept]] = np.sqrt([bag[gram] for gram in kept])
    mixed = matrix.T
    if len(matrix) > _RANK:  # A randomised range finder, with one power step.
        mixed = matrix.T @ (matrix @ (matrix.T @ random.standard_normal((len(matrix), _RANK), np.float32)))
    return matrix @ np.linalg.qr(mixed).Q, np.array([sum(bag.values()) for bag in bags], np.float32)
