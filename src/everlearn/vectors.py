"""Small pieces of vector arithmetic that several methods share."""

import zlib
from collections.abc import Iterable

import numpy as np

_POOLED_SHARE = 0.2


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(np.vecdot(vectors, vectors) + 1e-12)[..., None]


def hashed(grams: Iterable[str], size: int) -> np.ndarray:
    """A signed count for each bucket. Python's own `hash` would differ between processes."""
    codes = np.array([zlib.crc32(gram.encode()) for gram in grams], np.int64)
    return np.bincount(codes % size, (codes >> 31) * 2 - 1, size).astype(np.float32)


def word_fits(counts: np.ndarray) -> np.ndarray:
    """Naive Bayes: the log-likelihood of each word (a row) in each skill (a column). It is smoothed towards
    all skills' words, so that a thin skill is not at a loss."""
    shares = counts / np.maximum(counts.sum(0), 1)
    return np.log((1 - _POOLED_SHARE) * shares + _POOLED_SHARE * shares.mean(1, keepdims=True) + 1e-12)
