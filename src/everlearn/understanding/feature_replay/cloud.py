"""A Gaussian over features: a mean, a few principal directions and a diagonal remainder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

RANK = 32
_ROWS_AT_ONCE = 160


@dataclass(frozen=True)
class Cloud:
    count: int
    mean: np.ndarray
    directions: np.ndarray
    """Orthogonal rows, each as long as the standard deviation along it. In float16, as stored."""
    variance: np.ndarray
    """Of each feature, the directions' share included."""

    @classmethod
    def of(cls, rows: np.ndarray, rank: int = RANK) -> Cloud:
        """Exact until there are more rows than directions."""
        mean = rows.mean(0)
        factors = (rows - mean) / len(rows) ** 0.5
        return cls(len(rows), mean, _principal(factors, rank), np.square(factors).sum(0))

    @cached_property
    def factors(self) -> np.ndarray:
        return self.directions.astype(np.float32)

    @cached_property
    def eigenvalues(self) -> np.ndarray:
        return np.vecdot(self.factors, self.factors)

    @cached_property
    def remainder(self) -> np.ndarray:
        """The standard deviation of each feature that the directions leave unexplained."""
        return np.sqrt(np.maximum(self.variance - np.square(self.factors).sum(0), 0))

    def merged(self, other: Cloud, rank: int = RANK) -> Cloud:
        count = self.count + other.count
        own, theirs, gap = self.count / count, other.count / count, other.mean - self.mean
        factors = np.vstack(
            [self.factors * own**0.5, other.factors * theirs**0.5, gap * (own * theirs) ** 0.5]
        )
        variance = own * self.variance + theirs * other.variance + own * theirs * np.square(gap)
        return Cloud(count, self.mean + theirs * gap, _principal(factors, rank), variance)

    def without(self, row: np.ndarray) -> Cloud:
        """Take back a row that was included, unless it is the only one."""
        count = self.count - 1
        if not count:
            return self
        offset, growth = row - self.mean, self.count / count
        basis = self.factors / np.sqrt(self.eigenvalues)[:, None]
        along = basis @ offset
        values, vectors = np.linalg.eigh(
            growth * (np.diag(self.eigenvalues) - np.outer(along, along) / count)
        )
        kept = values > 1e-2 + 1e-3 * values.max(initial=0)  # What is below is float16's rounding.
        directions = (vectors[:, kept] * np.sqrt(values[kept])).T @ basis
        variance = np.maximum(growth * (self.variance - np.square(offset) / count), 0)
        return Cloud(count, self.mean - offset / count, directions.astype(np.float16), variance)

    def projection(self, row: np.ndarray, floor: float) -> tuple[np.ndarray, np.ndarray]:
        """The row's offset from the mean, and the weights of the directions that best explain it."""
        offset = row - self.mean
        return offset, np.vecdot(self.factors, offset) / (self.eigenvalues + floor)

    def distance(self, row: np.ndarray, floor: float) -> float:
        """Squared Mahalanobis distance with `floor` added to every variance, scaled to a feature's size."""
        offset, weights = self.projection(row, floor)
        return float(offset @ offset - np.square(weights) @ (self.eigenvalues + floor)) / len(row)

    def arrays(self) -> dict[str, np.ndarray]:
        count = np.array(self.count)
        return {"count": count, "mean": self.mean, "directions": self.directions, "variance": self.variance}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], prefix: str = "") -> Cloud:
        count, *rest = (arrays[prefix + name] for name in ("count", "mean", "directions", "variance"))
        return cls(int(count), *rest)


def _principal(factors: np.ndarray, rank: int) -> np.ndarray:
    """The main directions of `factors.T @ factors`, by incremental PCA in time linear in the rows."""
    found = factors[:0]
    for start in range(0, len(factors), _ROWS_AT_ONCE):
        stacked = np.vstack([found, factors[start : start + _ROWS_AT_ONCE]])
        values, vectors = np.linalg.eigh(stacked @ stacked.T)
        found = vectors[:, values > 1e-2][:, -rank:].T @ stacked
    return found.astype(np.float16)


class Noise:
    """Draws from clouds. Their noise is cut from one long draw, which is far quicker than a draw a row."""

    _ROWS = 512

    def __init__(self, random: np.random.Generator, width: int) -> None:
        self._random = random
        bank = random.standard_normal(self._ROWS * width, np.float32)
        self._windows = np.lib.stride_tricks.sliding_window_view(bank, width)

    def draws(
        self, clouds: Sequence[Cloud], counts: Sequence[int] | np.ndarray, spread: float = 1.0
    ) -> np.ndarray:
        """So many rows from each cloud, one cloud after another."""
        drawn = self._windows[self._random.integers(len(self._windows), size=sum(counts))]
        for cloud, count, end in zip(clouds, counts, np.cumsum(counts), strict=True):
            own, weights = (
                drawn[end - count : end],
                self._random.standard_normal((count, len(cloud.factors)), np.float32),
            )
            own *= spread * cloud.remainder
            own += (spread * weights) @ cloud.factors
            own += cloud.mean
        return drawn
