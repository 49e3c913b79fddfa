"""Lays token sequences out as prefix trees, so that no padding and no shared prefix is computed twice."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np

# Attention costs the square of a row's width, and each row repeats the shared prefix.
_ROW_WIDTH = 192


@dataclass(frozen=True)
class Packing:
    """Rows of tree nodes in depth-first order, as arrays of shape (rows, width)."""

    tokens: np.ndarray
    positions: np.ndarray
    subtree_ends: np.ndarray
    paths: list[np.ndarray]
    """For each sequence, where its tokens lie in the flattened rows."""

    def visibility(self) -> np.ndarray:
        """[row, 1, i, j] says whether node j is node i or one of its ancestors."""
        nodes = np.arange(self.tokens.shape[1])
        return (nodes[None, :] <= nodes[:, None]) & (nodes[:, None] < self.subtree_ends[:, None, None, :])


def pack(sequences: Sequence[Sequence[int]], shareable: Sequence[int], *, one_per_row: bool) -> Packing:
    """Only the first `shareable[i]` tokens of sequence i may be merged with another's."""
    heads = [tuple(sequence[:count]) for sequence, count in zip(sequences, shareable, strict=True)]
    # In sorted order, a sequence shares the most with the one just before it.
    order = sorted(range(len(sequences)), key=heads.__getitem__)
    shared = [0, *(_common_length(heads[a], heads[b]) for a, b in pairwise(order))]
    fresh = np.array([len(sequences[index]) for index in order]) - shared
    row_count = -(-fresh.sum() // _ROW_WIDTH)
    midpoints = (fresh.cumsum() - fresh / 2) / (fresh.sum() + 1)
    row_of = np.arange(len(order)) if one_per_row else (midpoints * row_count).astype(int)

    placed: list[tuple[int, int, list[int]]] = []
    for row, (_, ranks) in enumerate(groupby(range(len(order)), key=row_of.__getitem__)):
        path: list[int] = []
        used = 0
        for rank in ranks:
            path = path[: shared[rank]]
            added = len(sequences[order[rank]]) - len(path)
            path += range(used, used + added)
            used += added
            placed.append((order[rank], row, path))

    shape = (placed[-1][1] + 1, max(path[-1] for _, _, path in placed) + 1)
    tokens, positions = np.zeros(shape, np.int64), np.zeros(shape, np.int64)
    subtree_ends = np.tile(np.arange(1, shape[1] + 1), (shape[0], 1))
    paths = [np.empty(0, np.int64)] * len(sequences)
    for index, row, path in placed:
        nodes = np.array(path)
        tokens[row, nodes] = sequences[index]
        positions[row, nodes] = np.arange(len(path))
        subtree_ends[row, nodes] = np.maximum(subtree_ends[row, nodes], path[-1] + 1)
        paths[index] = nodes + row * shape[1]
    return Packing(tokens, positions, subtree_ends, paths)


def _common_length(first: Sequence[int], second: Sequence[int]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(first), len(second)))
