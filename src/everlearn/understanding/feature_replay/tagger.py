"""A skill's slots: a network scores each word's tag, and Viterbi finds the best valid sequence."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from everlearn.examples import Slot, SlotValue
from everlearn.method import State
from everlearn.training.small_network import Network, softmax
from everlearn.understanding.feature_replay.cloud import Cloud
from everlearn.understanding.feature_replay.edges import Edges, trimmed
from everlearn.understanding.feature_replay.memory import pairs_array
from everlearn.understanding.feature_replay.word_features import Words, decoded

OUTSIDE = 0
_TRANSITION_WEIGHT = 0.3
_TRANSITION_SMOOTHING = 5


def begin_tag(name_index: int) -> int:
    """Tag 0 is outside any slot. Each name then has a tag that begins a value and one that continues it."""
    return 1 + 2 * name_index


def tags_for(slots: Sequence[Slot], spans: np.ndarray, names: Sequence[str | None]) -> np.ndarray:
    """A slot that cuts a word takes all of it. Of two that overlap, the earlier and longer is learned."""
    tags = np.full(len(spans), OUTSIDE)
    for slot in slots:
        inside = np.flatnonzero((spans[:, 0] < slot.end) & (spans[:, 1] > slot.start) & (tags == OUTSIDE))
        tags[inside] = begin_tag(names.index(slot.name)) + (inside > inside[:1])
    return tags


@dataclass(frozen=True)
class Tagger:
    """Never changes: a lesson makes a new one."""

    names: Sequence[str | None]
    """None is a forgotten slot, whose values are passed over until the next lesson drops its tags."""
    network: Network
    origin: np.ndarray
    transitions: np.ndarray
    """How often each tag followed each. The last row counts the first words of utterances."""
    parts: Sequence[tuple[int, Cloud]]
    """For each tag, a few Gaussians over its words' features."""
    taught: dict[int, int]
    """The key of each text, and a hash of the slots that it was last given."""
    edges: Edges | None = None
    """None for a tagger of format 1, which did not note them."""

    @cached_property
    def _transition_scores(self) -> np.ndarray:
        counts, tags = self.transitions, np.arange(self.transitions.shape[1])
        prior = (counts.sum(0) + 1) / (counts.sum() + len(tags))
        following = (counts + _TRANSITION_SMOOTHING * prior) / (
            counts.sum(1, keepdims=True) + _TRANSITION_SMOOTHING
        )
        before = np.append(tags, OUTSIDE)[:, None]
        is_valid = (tags % 2 == 1) | (tags == OUTSIDE) | (before == tags) | (before == tags - 1)
        return np.where(is_valid, _TRANSITION_WEIGHT * np.log(following / np.sqrt(prior)), -np.inf)

    def _logits(self, words: Words) -> np.ndarray:
        return self.network.logits(decoded(words.codes) - self.origin)

    def _best_tags(self, word_logits: np.ndarray) -> list[int]:
        if not len(word_logits):
            return []
        first, *rest = word_logits
        best, trail = self._transition_scores[-1] + first, []
        for logits in rest:
            paths = best[:, None] + self._transition_scores[:-1]
            trail.append(paths.argmax(0))
            best = paths.max(0) + logits
        tags = [int(best.argmax())]
        for came_from in reversed(trail):
            tags.append(int(came_from[tags[-1]]))
        return tags[::-1]

    def slots(self, words: Words) -> list[Slot]:
        return self.slots_from(self._best_tags(self._logits(words)), words.spans)

    def values(self, text: str, words: Words) -> list[SlotValue]:
        """A value's confidence is the mean chance of its words' tags. It is not calibrated."""
        logits, starts = self._logits(words), words.spans[:, 0]
        tags = self._best_tags(logits)
        chances = softmax(logits)[np.arange(len(tags)), np.array(tags, np.int64)]
        values = []
        slots = self.slots_from(tags, words.spans)
        for slot in slots if self.edges is None else trimmed(slots, text, self.edges):
            mean = round(float(chances[(slot.start <= starts) & (starts < slot.end)].mean()), 4)
            values.append(SlotValue(slot.name, slot.value_in(text), slot.start, slot.end, confidence=mean))
        return values

    def slots_from(self, tags: Sequence[int], spans: np.ndarray) -> list[Slot]:
        slots: list[Slot] = []
        for tag, (start, end) in zip(tags, spans.tolist(), strict=True):
            if tag != OUTSIDE and (name := self.names[(tag - 1) // 2]) is not None:
                slots.append(Slot(name, start if tag % 2 else slots.pop().start, end))
        return slots

    def renamed(self, old: str, new: str | None) -> Tagger:
        """With None the slot is forgotten, and its rows count as new if they are taught again."""
        names = [new if name == old else name for name in self.names]
        parts = [(tag, cloud) for tag, cloud in self.parts if tag == OUTSIDE or names[(tag - 1) // 2]]
        edges = self.edges and {
            new_name: marks
            for name, marks in self.edges.items()
            if (new_name := new if name == old else name)
        }
        return replace(self, names=names, parts=parts, taught=self.taught if new else {}, edges=edges)

    def state(self, folder: str) -> dict[str, Any]:
        parts = {
            f"{number}.{name}": array
            for number, (_, cloud) in enumerate(self.parts)
            for name, array in cloud.arrays().items()
        }
        tables = {"origin": self.origin, "transitions": self.transitions, "taught": pairs_array(self.taught)}
        tags = {"names": self.names, "parts": [tag for tag, _ in self.parts]}
        return {
            f"{folder}/tags.json": tags | ({} if self.edges is None else {"edges": self.edges}),
            f"{folder}/network.safetensors": self.network.arrays(),
            f"{folder}/memory.safetensors": parts | tables,
        }

    @classmethod
    def from_state(cls, state: State, folder: str) -> Tagger:
        tags, arrays = state[f"{folder}/tags.json"], state[f"{folder}/memory.safetensors"]
        return cls(
            tags["names"],
            Network.from_arrays(state[f"{folder}/network.safetensors"]),
            arrays["origin"],
            arrays["transitions"],
            [(tag, Cloud.from_arrays(arrays, f"{number}.")) for number, tag in enumerate(tags["parts"])],
            dict(arrays["taught"].tolist()),
            tags.get("edges"),
        )
