"""Which intent an utterance has: a network shortlists, the intents' Gaussians rerank, a gate refuses."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from everlearn.encoder import Encoder
from everlearn.examples import Guess
from everlearn.method import State
from everlearn.training.small_network import Network, softmax
from everlearn.understanding import pooled_ranking
from everlearn.understanding.feature_replay.cloud import Cloud
from everlearn.understanding.feature_replay.features import SentenceSpace, background
from everlearn.understanding.feature_replay.gate import outcomes
from everlearn.understanding.feature_replay.memory import Label, Memory

_HIDDEN_UNITS = 256
_SHORTLIST = 12
_RIVALS = 40
_UNSEEN_VARIANCE = 12.0
_DISTANCE_WEIGHT = 25.0
_THIN_ALLOWANCE = 3.0
_MOST_COUNTED = 150  # Of intents and of rows: the gate is not asked about more than it was fitted on.
_SURENESS_OF_A_TAUGHT_TEXT = 0.99
_REFUSAL_ODDS_WITH_SKILL_GIVEN = 0.1


@dataclass(frozen=True)
class Landmarks:
    """The feature space, and where everyday talk and keyboard noise lie in it."""

    space: SentenceSpace
    talk: Cloud
    noise: Cloud

    @classmethod
    def of(cls, encoder: Encoder) -> Landmarks:
        space = SentenceSpace.of(encoder)
        talk, noise = (np.stack(encoder.map(space.features, background(kind))) for kind in ("talk", "noise"))
        return cls(space, Cloud.of(talk), Cloud.of(noise))

    def state(self) -> dict[str, Any]:
        return {
            "origin.safetensors": {"origin": self.space.origin},
            "talk.safetensors": self.talk.arrays(),
            "noise.safetensors": self.noise.arrays(),
        }

    @classmethod
    def from_state(cls, state: State) -> Landmarks:
        talk, noise = (Cloud.from_arrays(state[f"{kind}.safetensors"]) for kind in ("talk", "noise"))
        return cls(SentenceSpace(state["origin.safetensors"]["origin"]), talk, noise)


@dataclass(frozen=True)
class Evidence:
    labels: list[Label]
    """The shortlist, with the best intent first."""
    shares: np.ndarray
    """Each label's probability, if the utterance has one of them."""
    signals: np.ndarray
    """What the gate weighs."""


@dataclass(frozen=True)
class Verdict:
    ranking: tuple[Guess, ...] = ()
    accepted: bool = False


@dataclass(frozen=True)
class Classifier:
    """Never changes: a lesson makes a new one."""

    landmarks: Landmarks
    trained: Network
    """As of the last lesson that trained all of it. Versions that only correct share its file."""
    memories: Mapping[Label, Memory] = field(default_factory=dict)
    """In the order of the network's outputs."""

    @classmethod
    def empty(cls, landmarks: Landmarks, random: np.random.Generator) -> Classifier:
        return cls(landmarks, Network.new(landmarks.space.size, _HIDDEN_UNITS, random))

    @cached_property
    def network(self) -> Network:
        memories = enumerate(self.memories.values())
        return self.trained.with_outputs({output: m.nudged for output, m in memories if m.nudged is not None})

    @cached_property
    def labels(self) -> list[Label]:
        return list(self.memories)

    @cached_property
    def _candidates(self) -> dict[str | None, np.ndarray]:
        """The outputs that are intents, for each skill and for none."""
        outputs: dict[str | None, list[int]] = {}
        for output, label in enumerate(self.labels):
            for skill in (None, label.skill) if label.intent else ():
                outputs.setdefault(skill, []).append(output)
        return {skill: np.array(own) for skill, own in outputs.items()}

    @cached_property
    def _refusals(self) -> list[int]:
        return [output for output, label in enumerate(self.labels) if label.intent is None]

    @cached_property
    def owners(self) -> dict[int, list[Label]]:
        """The labels that each taught text has been given."""
        owners: dict[int, list[Label]] = {}
        for label, memory in self.memories.items():
            for key in memory.taught:
                owners.setdefault(key, []).append(label)
        return owners

    @cached_property
    def _intent_clouds(self) -> list[Cloud]:
        return [memory.cloud for label, memory in self.memories.items() if label.intent]

    @cached_property
    def typical_width(self) -> float:
        """The variance of a feature within an intent, which is taken as 2/3 until there are rows to tell."""
        clouds = self._intent_clouds
        freedom = np.minimum([cloud.count for cloud in clouds], 30) - 1
        widths = [cloud.variance.mean() * cloud.count / max(cloud.count - 1, 1) for cloud in clouds]
        return float(freedom @ widths + 2) / (freedom.sum() + 3)

    @cached_property
    def _traits(self) -> list[float]:
        """How many intents there are, how well taught, and how wide."""
        counts = [cloud.count for cloud in self._intent_clouds]
        return [
            np.log(min(len(counts), _MOST_COUNTED)),
            np.log(np.minimum(counts, _MOST_COUNTED)).mean(),
            self.typical_width,
        ]

    def knows(self, skill: str | None) -> bool:
        return skill in self._candidates

    def rivals(self, rows: np.ndarray) -> np.ndarray:
        """For each row, the outputs that could win rows like it."""
        return np.argsort(-self.network.logits(rows))[:, :_RIVALS]

    def weigh(self, row: np.ndarray, skill: str | None, also: Sequence[Label] = ()) -> Evidence:
        logits, candidates = self.network.logits(row), self._candidates[skill]
        outputs = candidates[np.argsort(-logits[candidates])[:_SHORTLIST]].tolist()
        outputs += sorted(self._refusals, key=lambda output: -logits[output])[:1]
        outputs = list(dict.fromkeys(outputs + [self.labels.index(label) for label in also]))
        labels = [self.labels[output] for output in outputs]
        clouds = [self.memories[label].cloud for label in labels]
        # The mean of a few rows lies far from the next row even when the intent is right.
        distances = np.array(
            [c.distance(row, _UNSEEN_VARIANCE) / (1 + _THIN_ALLOWANCE / (c.count + 1)) for c in clouds]
        )
        shares = softmax(logits[outputs] - _DISTANCE_WEIGHT * distances)
        pooled = np.array([[a.intent == b.intent is not None for a in labels] for b in labels]) @ shares
        order = np.lexsort((-shares, -pooled))
        best, cloud = order[0], clouds[order[0]]

        rivals = [
            place for place, label in enumerate(labels) if label.intent not in (None, labels[best].intent)
        ]
        offset, weights = cloud.projection(row, _UNSEEN_VARIANCE)
        starts = self.landmarks.space.block_starts
        sizes = np.add.reduceat(np.square(row), starts) + 1e-6
        signals = [
            *np.add.reduceat(np.square(offset - weights @ cloud.factors), starts) / sizes,
            *np.add.reduceat(row * cloud.mean, starts) / sizes,
            distances[best],
            min(distances[rivals].min(initial=2) - distances[best], 0.6),
            cloud.mean @ cloud.mean / len(row),
            np.log(min(cloud.count, _MOST_COUNTED)),
            np.log(1.001 - pooled[best] / (pooled[best] + shares[rivals].sum() + 1e-9)),
            np.log(1.001 - softmax(logits[candidates]).max()),
            self.landmarks.talk.distance(row, _UNSEEN_VARIANCE),
            self.landmarks.noise.distance(row, _UNSEEN_VARIANCE),
            self.landmarks.noise.distance(cloud.mean, _UNSEEN_VARIANCE),
            *self._traits,
        ]
        return Evidence([labels[place] for place in order], shares[order], np.array(signals, np.float32))

    def judge(self, row: np.ndarray, key: int | None, skill: str | None, refusal: float) -> Verdict:
        if not self.knows(skill):
            return Verdict()
        taught = self.taught_as(key, skill)
        evidence = self.weigh(row, skill, taught)
        confidences = _calibrated(evidence)
        if taught:  # What a user taught last holds for that very text.
            is_taught = np.array([label in taught for label in evidence.labels])
            sure = is_taught * (evidence.shares + 1e-9)
            confidences += _SURENESS_OF_A_TAUGHT_TEXT * (sure / sure.sum() - confidences)
        pairs = [
            (label, float(c)) for label, c in zip(evidence.labels, confidences, strict=True) if label.intent
        ]
        ranking = pooled_ranking(Guess(label.intent or "", label.skill, c) for label, c in pairs)
        if taught:
            return Verdict(ranking, any(label.intent for label in taught))
        inside = sum(confidence for _, confidence in pairs)
        outside = max(1 - inside, 1e-9)
        if skill is not None and evidence.labels[0].intent:
            outside *= _REFUSAL_ODDS_WITH_SKILL_GIVEN
        # An utterance that lies between two intents is in scope, so the other guesses count for half.
        support = (ranking[0].confidence + inside) / 2
        return Verdict(ranking, refusal * outside <= (1 - refusal) * support)

    def taught_as(self, key: int | None, skill: str | None) -> list[Label]:
        if key is None:
            return []
        owners = (
            owner for owner in self.owners.get(key, ()) if skill in (None, owner.skill) or not owner.intent
        )
        lessons = {owner: self.memories[owner].taught[key] for owner in owners}
        return [owner for owner, lesson in lessons.items() if lesson == max(lessons.values())]

    def relabelled(self, rename: Callable[[Label], Label | None]) -> Classifier:
        """Labels that `rename` maps to None are dropped."""
        kept = {output: new for output, label in enumerate(self.labels) if (new := rename(label))}
        memories = {new: self.memories[self.labels[output]] for output, new in kept.items()}
        return Classifier(self.landmarks, self.trained.keeping(list(kept)), memories)

    def state(self, folder: str) -> dict[str, Any]:
        memories = enumerate(self.memories.values())
        return {
            f"{folder}/labels.json": self.labels,
            f"{folder}/network.safetensors": self.trained.arrays(),
            **{f"{folder}/{output}.safetensors": memory.arrays() for output, memory in memories},
        }

    @classmethod
    def from_state(cls, state: State, folder: str, landmarks: Landmarks) -> Classifier:
        memories = {
            Label(*label): Memory.from_arrays(state[f"{folder}/{output}.safetensors"])
            for output, label in enumerate(state[f"{folder}/labels.json"])
        }
        return cls(landmarks, Network.from_arrays(state[f"{folder}/network.safetensors"]), memories)


def _calibrated(evidence: Evidence) -> np.ndarray:
    """Each label's probability of being right. What is left of 1 is the chance that none is."""
    right, another, _ = outcomes(evidence.signals)
    is_intent = np.array([label.intent is not None for label in evidence.labels])
    is_best = np.array([label.intent == evidence.labels[0].intent for label in evidence.labels])
    shares = evidence.shares + 1e-12
    best, others = shares * is_best, shares * (is_intent & ~is_best)
    confidences = right * best / best.sum()
    if others.any():
        confidences += np.minimum(another * others / others.sum(), 0.99 * right * others / others.max())
    return confidences * shares[is_intent].sum()
