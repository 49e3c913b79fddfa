"""A lesson for a skill's tagger: real new words, and draws from the old ones labelled by the old tagger."""

import zlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from everlearn.examples import Example, Slot
from everlearn.progress import Progress
from everlearn.training.small_network import Network, Schedule, Trainer, softmax
from everlearn.understanding.feature_replay.cloud import Noise
from everlearn.understanding.feature_replay.edges import with_edges_of
from everlearn.understanding.feature_replay.memory import key_of
from everlearn.understanding.feature_replay.mixtures import with_words
from everlearn.understanding.feature_replay.rehearsal import (
    HELD_OUT_SHARE,
    MOST_HELD_OUT,
    STEPS_BEFORE_SCORING,
)
from everlearn.understanding.feature_replay.settings import ReplaySettings
from everlearn.understanding.feature_replay.tagger import OUTSIDE, Tagger, begin_tag, tags_for
from everlearn.understanding.feature_replay.word_features import Words, decoded

_HIDDEN_UNITS = 384
_FEWEST_STEPS = 120
_BATCH_SIZES = (128, 512)
_LEARNING_RATE = 1.5e-3
_USUAL_EPOCHS = 6
_DROPOUT = 0.3
_MOST_DRAWS = 20_000
_EMPHASIS_ON_NEW_WORDS, _MOST_EMPHASISED_SHARE = 8, 0.15
# An earlier lesson may have left values of a new slot unmarked. Its "outside" counts against
# the new tags only in part, so that strong evidence from this lesson prevails.
_BENEFIT_OF_THE_DOUBT = 0.9
_GENTLEST_RATE = 0.3


def rehearse_slots(
    old: Tagger | None,
    lesson: Sequence[tuple[Example, Words]],
    settings: ReplaySettings,
    random: np.random.Generator,
    progress: Progress,
) -> tuple[Tagger | None, list[tuple[Sequence[Slot], Sequence[Slot]]]]:
    """The new tagger, and the right and found slots of each held-out row before it too was learned."""
    taught = dict(old.taught) if old else {}
    fresh = [
        (row, words)
        for row, words in lesson
        if len(words.spans) and taught.get(key_of(row.text)) != _mark(row)
    ]
    marked = dict.fromkeys(slot.name for row, _ in fresh for slot in row.slots or ())
    if not fresh or not (old or marked):
        return old, []
    taught |= {key_of(row.text): _mark(row) for row, _ in fresh}
    codes = np.concatenate([words.codes for _, words in fresh])
    old = old or _untrained(codes, random)
    edges = None if old.edges is None else with_edges_of([row for row, _ in fresh], old.edges)
    tagger, old_tags = _extended(replace(old, taught=taught, edges=edges), list(marked), random)

    # A lesson that brings new slots and never marks an old one says nothing about the old one.
    is_silent = set(marked) - set(old.names) and set(old.names) - set(marked) - {None}
    tags = []
    for row, words in fresh:
        unmarked = [slot for slot in old.slots(words) if slot.name not in marked] if is_silent else []
        free = [a for a in unmarked if all(a.end <= b.start or b.end <= a.start for b in row.slots or ())]
        tags.append(tags_for([*(row.slots or ()), *free], words.spans, tagger.names))
    tagger = replace(
        tagger, transitions=tagger.transitions + _transitions(tags, len(tagger.network.output_bias))
    )

    practice = _Practice(old, old_tags, tagger, codes, np.concatenate(tags), random)
    epoch = len(codes) / practice.real_share
    # The more of the tagger's knowledge is old, the more gently it is moved.
    rate = _LEARNING_RATE * max(_GENTLEST_RATE, practice.real_share)
    batch_size = int(np.clip(epoch * _USUAL_EPOCHS / _FEWEST_STEPS, *_BATCH_SIZES))
    schedule = settings.schedule(epoch, Schedule(_FEWEST_STEPS, batch_size, rate), _USUAL_EPOCHS)
    trainer = Trainer(tagger.network, schedule, _DROPOUT, random)
    progress.start("Learning slots", schedule.steps)
    held = random.permutation(len(fresh))[: min(int(HELD_OUT_SHARE * len(fresh)), MOST_HELD_OUT)]
    is_early = np.repeat(~np.isin(np.arange(len(fresh)), held), list(map(len, tags)))
    before_scoring = int(STEPS_BEFORE_SCORING * schedule.steps)
    practice.run(trainer, np.flatnonzero(is_early), before_scoring, schedule.batch_size, progress)
    results = [
        (tagger.slots_from(tags[row].tolist(), fresh[row][1].spans), tagger.slots(fresh[row][1]))
        for row in held
    ]
    practice.run(
        trainer, np.arange(len(codes)), schedule.steps - before_scoring, schedule.batch_size, progress
    )
    return replace(tagger, parts=with_words(tagger.parts, codes, np.concatenate(tags), random)), list(results)


def _mark(row: Example) -> int:
    return zlib.crc32(repr(row.slots).encode())


def _untrained(codes: np.ndarray, random: np.random.Generator) -> Tagger:
    network = Network.new(codes.shape[1], _HIDDEN_UNITS, random).grown_to(1, random)
    origin = decoded(codes[:: 1 + len(codes) // 5000]).mean(0)
    return Tagger([], network, origin, np.zeros((2, 1), np.int64), [], {}, {})


def _extended(old: Tagger, marked: Sequence[str], random: np.random.Generator) -> tuple[Tagger, list[int]]:
    """A copy with tags for the new names and none for the forgotten, and which old tags it keeps."""
    names = list(dict.fromkeys([*filter(None, old.names), *marked]))
    kept = [OUTSIDE] + [begin_tag(i) + step for i, name in enumerate(old.names) if name for step in (0, 1)]
    size = begin_tag(len(names))
    transitions = np.zeros((size + 1, size), np.int64)
    transitions[[*range(len(kept)), -1], : len(kept)] = old.transitions[np.ix_([*kept, -1], kept)]
    parts = [(kept.index(tag), cloud) for tag, cloud in old.parts]
    network = old.network.keeping(kept).grown_to(size, random)
    return Tagger(names, network, old.origin, transitions, parts, old.taught, old.edges), kept


def _transitions(tags: Sequence[np.ndarray], size: int) -> np.ndarray:
    counts = np.zeros((size + 1, size), np.int64)
    np.add.at(counts, (np.concatenate([np.append(size, row[:-1]) for row in tags]), np.concatenate(tags)), 1)
    return counts


class _Practice:
    def __init__(
        self,
        old: Tagger,
        old_tags: list[int],
        tagger: Tagger,
        codes: np.ndarray,
        tags: np.ndarray,
        random: np.random.Generator,
    ) -> None:
        self._codes, self._tags, self._origin, self._random = codes, tags, tagger.origin, random
        counts = np.array([cloud.count for _, cloud in old.parts])
        share = len(codes) / (len(codes) + counts.sum())
        self.real_share = max(share, min(_EMPHASIS_ON_NEW_WORDS * share, _MOST_EMPHASISED_SHARE))
        sizes = np.ceil(counts * min(20, _MOST_DRAWS / max(int(counts.sum()), 1))).astype(int)
        self._draws = Noise(random, codes.shape[1]).draws([cloud for _, cloud in old.parts], sizes)
        self._draws -= old.origin
        self._old_answers = softmax(old.network.logits(self._draws))[:, old_tags]
        self._old_answers[:, OUTSIDE] += 1 - self._old_answers.sum(1)  # What forgotten slots had.

    def run(
        self, trainer: Trainer, words: np.ndarray, steps: int, batch_size: int, progress: Progress
    ) -> None:
        order = np.empty(0, np.int64)
        for _ in range(steps):
            real_count = min(batch_size, int(self.real_share * batch_size + self._random.random()))
            while len(order) < real_count:
                order = np.append(order, self._random.permutation(words))
            chosen, order = order[:real_count], order[real_count:]
            batch = decoded(self._codes[chosen])
            batch -= self._origin
            drawn = self._random.integers(max(len(self._draws), 1), size=batch_size - real_count)
            if len(drawn):
                batch = np.concatenate([batch, self._draws[drawn]])
            trainer.step(batch, partial(self._error, self._tags[chosen], self._old_answers[drawn]))
            progress.advance()

    @staticmethod
    def _error(tags: np.ndarray, old_answers: np.ndarray, logits: np.ndarray) -> np.ndarray:
        error = softmax(logits)
        error[np.arange(len(tags)), tags] -= 1
        replayed, old_count = error[len(tags) :], old_answers.shape[1]
        new = _BENEFIT_OF_THE_DOUBT * replayed[:, old_count:]
        excused = new * old_answers[:, :1] / (new.sum(1, keepdims=True) + replayed[:, :1] + 1e-9)
        replayed[:, :old_count] -= old_answers
        replayed[:, old_count:] -= excused
        replayed[:, OUTSIDE] += excused.sum(1)
        return error
