"""What the ranker knows of each row: how it relates to the dialogue, and never which row it is."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from everlearn.dialogue.experts.lexicon import NUMBER
from everlearn.dialogue.experts.situation import Situation
from everlearn.dialogue.index import amount_in
from everlearn.dialogue.tokens import code_of, value_key

MAX_COLUMNS = 24
"""Columns that get features of their own. Later ones count only in the sums."""
SHORTLIST = 24
_FADING = 0.8
_CUE_BUCKETS = 48
_VALUE_BUCKETS = 96
_LEAD_OF_THE_FIRST = 0.4
_LEAD_OF_THE_TOPIC = 2.0


def shortlist(situation: Situation) -> np.ndarray:
    """The likeliest rows, and among those that fit best, the least and the greatest of each number."""
    index, rows = situation.index, np.arange(len(situation.index.rows))
    if not len(rows):
        return rows
    relevance = prior(situation, rows)
    order = np.argsort(-relevance, kind="stable")
    if len(order) <= SHORTLIST:
        return order
    fitting = np.flatnonzero(situation.misses == situation.misses.min())
    amounts = index.amounts[index.codes[fitting]]
    amounts = amounts[:, np.isfinite(amounts).any(0)]
    extremes = fitting[np.concatenate([np.nanargmin(amounts, 0), np.nanargmax(amounts, 0)])]
    rows = np.unique(np.concatenate([order[: SHORTLIST - 4], fitting[:4], extremes]))
    return rows[np.argsort(-relevance[rows], kind="stable")]


def prior(situation: Situation, rows: np.ndarray) -> np.ndarray:
    """The score that the ranker corrects, and so what a lesson of few dialogues falls back on."""
    scores = situation.relevance + _LEAD_OF_THE_TOPIC * situation.is_topic
    return (scores[rows] - scores.max() + _LEAD_OF_THE_FIRST * (rows == scores.argmax())).astype(np.float32)


def row_features(situation: Situation, rows: np.ndarray, columns: Sequence[str]) -> np.ndarray:
    """A skill's own columns come last, so that a later lesson can add more."""
    index = situation.index
    codes = index.codes[rows]
    heard = _heard(situation)[codes]
    conflicts = situation.conflicts[rows]
    cells = np.dstack([heard, conflicts, codes > 0, *_amount_features(situation, rows)])

    sums = (heard * index.rarity[codes, None]).sum(1)
    unique = (heard * (index.rarity[codes, None] == 1)).max(1)
    gap, misses = situation.relevance[rows] - situation.relevance.max(), situation.misses[rows]
    is_best, just_now = gap > -1e-4, [situation.wanted.get(c, ((), False))[1] for c in index.columns]
    untold = (misses == situation.misses.min()) & (unique[:, 3] == 0)
    whole = [
        gap,
        is_best,
        situation.is_topic[rows],
        is_best / max(1, is_best.sum()),
        *(_end_of(chosen, rows, end) for chosen in (is_best, untold) for end in (np.min, np.max)),
        rows / len(index.rows),
        misses,
        misses == 0,
        misses == situation.misses.min(),
        conflicts[:, just_now].sum(1),
        cells[..., -3:-1].max(1),
        sums,
        (sums > 0) & (sums >= sums.max(0)),
        unique,
    ]
    own = np.zeros((len(rows), min(len(columns), MAX_COLUMNS), cells.shape[-1]), np.float32)
    for place, column in enumerate(columns[:MAX_COLUMNS]):
        if column in index.columns:
            own[:, place] = cells[:, index.columns.index(column)]
    return np.column_stack(
        [*whole, _cues(situation, codes), _categories(situation, codes), own.reshape(len(rows), -1)]
    ).astype(np.float32)


def _heard(situation: Situation) -> np.ndarray:
    """For each value: named by the user now or before, by the bot last or before, and in part by each."""
    index = situation.index
    heard = np.zeros((len(index.spellings), 7), np.float32)
    last = len(situation.history) - 1
    for place, (utterance, values) in enumerate(zip(situation.history, situation.values, strict=True)):
        numbers, recency = [value.number for value in values], _FADING ** ((last - place) // 2)
        if not utterance.is_user:
            heard[numbers, 2:4] = place == last - 1, recency
            if place == last - 1:
                heard[:, 6] = index.overlap(utterance.stems)
        elif place == last:
            heard[numbers, 0], heard[:, 4] = 1, index.overlap(utterance.stems)
        else:
            heard[numbers, 1] = recency
            np.maximum(heard[:, 5], recency * index.overlap(utterance.stems), out=heard[:, 5])
    heard[0] = 0
    return heard


def _amount_features(situation: Situation, rows: np.ndarray) -> list[np.ndarray]:
    """Whether a cell is the least or the greatest among rows that fit as well, or over the user's number."""
    amounts = situation.index.amounts[situation.index.codes[rows]]
    named = np.maximum(0, situation.relevance[rows])
    rivals = (situation.misses[rows] <= situation.misses[rows, None]) & (named >= 0.6 * named[:, None])
    is_known = np.isfinite(amounts)
    least = is_known & ~(rivals[..., None] & (amounts < amounts[:, None])).any(1)
    greatest = is_known & ~(rivals[..., None] & (amounts > amounts[:, None])).any(1)
    bounds = (
        amount_in(value.spelling) for value in situation.asked if NUMBER in value.kinds or ":" in value.key
    )
    return [least, greatest, np.nan_to_num(np.sign(amounts - next(bounds, np.nan)))]


def _end_of(chosen: np.ndarray, rows: np.ndarray, end: Callable[..., Any]) -> np.ndarray:
    return rows == end(rows[chosen]) if chosen.any() else chosen


def _cues(situation: Situation, codes: np.ndarray) -> np.ndarray:
    """The word before each value that the user named, by its column, as in "from" a station."""
    index = situation.index
    features = np.zeros((len(codes), _CUE_BUCKETS), np.float32)
    for value in situation.asked:
        for column in index.columns_of[value.number]:
            holders = codes[:, index.columns.index(column)] == value.number
            features[holders, code_of(f"{column} {value.before}") % _CUE_BUCKETS] = 1
    return features


def _categories(situation: Situation, codes: np.ndarray) -> np.ndarray:
    """Values that lessons use again and again, so that "mall" can come to mean a shopping centre."""
    features = np.zeros((len(codes), _VALUE_BUCKETS), np.float32)
    for number in np.unique(codes).tolist():
        if (key := value_key(situation.index.spellings[number])) in situation.lexicon.categories:
            features[(codes == number).any(1), code_of(key) % _VALUE_BUCKETS] = 1
    return features
