"""A bounded mixture of Gaussians for each tag's words."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from everlearn.understanding.feature_replay.cloud import Cloud
from everlearn.understanding.feature_replay.tagger import OUTSIDE
from everlearn.understanding.feature_replay.word_features import decoded

_RANK = 16
_WORDS_IN_A_PART = 60
_MOST_PARTS_OUTSIDE, _MOST_PARTS_OF_A_SLOT = 64, 8
_WORDS_SAMPLED_FOR_A_PART = 120
_KMEANS_ROUNDS = 4


def with_words(
    parts: Sequence[tuple[int, Cloud]], codes: np.ndarray, tags: np.ndarray, random: np.random.Generator
) -> list[tuple[int, Cloud]]:
    """Cluster each tag's new words, then merge the nearest parts until the tag is within its bound."""
    by_tag: dict[int, list[Cloud]] = {}
    for tag, cloud in parts:
        by_tag.setdefault(tag, []).append(cloud)
    for tag in np.unique(tags).tolist():
        words, most = (
            np.flatnonzero(tags == tag),
            _MOST_PARTS_OUTSIDE if tag == OUTSIDE else _MOST_PARTS_OF_A_SLOT,
        )
        wanted = min(most, -(-len(words) // _WORDS_IN_A_PART))
        rows = decoded(codes[random.permutation(words)[: wanted * _WORDS_SAMPLED_FOR_A_PART]])
        clouds = by_tag.setdefault(tag, [])
        for cluster in _kmeans(rows, wanted):
            clouds.append(
                replace(Cloud.of(cluster, _RANK), count=round(len(cluster) * len(words) / len(rows)))
            )
        while len(clouds) > most:
            first, second = _cheapest_merge(clouds)
            clouds[first] = clouds[first].merged(clouds.pop(second), _RANK)
    return [(tag, cloud) for tag, clouds in by_tag.items() for cloud in clouds]


def _kmeans(rows: np.ndarray, wanted: int) -> list[np.ndarray]:
    centres = rows[:wanted]
    for _ in range(_KMEANS_ROUNDS):
        nearest = (2 * rows @ centres.T - np.vecdot(centres, centres)).argmax(1)
        members = np.unique(nearest)[:, None] == nearest
        centres = (members / members.sum(1, keepdims=True)).astype(np.float32) @ rows
    return [rows[chosen] for chosen in members]


def _cheapest_merge(clouds: Sequence[Cloud]) -> list[int]:
    """Ward's criterion: the pair whose union adds the least variance."""
    means, counts = np.stack([cloud.mean for cloud in clouds]), np.array([cloud.count for cloud in clouds])
    products = means @ means.T
    distances = products.diagonal()[:, None] + products.diagonal() - 2 * products
    costs = distances / (1 / counts[:, None] + 1 / counts)
    np.fill_diagonal(costs, np.inf)
    return sorted(divmod(int(costs.argmin()), len(clouds)))
