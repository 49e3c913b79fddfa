"""A lesson for the classifier: real new rows, and fresh draws from every intent's Gaussian."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from everlearn.progress import Progress
from everlearn.training.small_network import Network, Schedule, Trainer
from everlearn.understanding.feature_replay.classifier import Classifier
from everlearn.understanding.feature_replay.cloud import Cloud
from everlearn.understanding.feature_replay.memory import Label, Memory
from everlearn.understanding.feature_replay.practice import CorrectingPractice, Practice, real_share
from everlearn.understanding.feature_replay.settings import ReplaySettings

_USUAL = Schedule(steps=150, batch_size=256, learning_rate=1e-3)
_USUAL_EPOCHS = 9
# Below this, a lesson is about 1% of the bot's rows or less, and moves only its own intents' outputs.
_PACE_OF_A_CORRECTION = 0.1
_CORRECTING = Schedule(steps=30, batch_size=256, learning_rate=1e-2)
_DROPOUT = 0.2
HELD_OUT_SHARE = 0.15
MOST_HELD_OUT = 400
STEPS_BEFORE_SCORING = 0.7


@dataclass(frozen=True)
class Rows:
    labels: Sequence[Label]
    keys: Sequence[int]
    features: np.ndarray


def rehearse(
    old: Classifier, rows: Rows, settings: ReplaySettings, random: np.random.Generator, progress: Progress
) -> tuple[Classifier, list[bool]]:
    """The new classifier, and whether each held-out row was right before it too was learned."""
    clouds, taught, fresh = _take_in(old, rows)

    def classifier(network: Network, nudged: Mapping[Label, np.ndarray | None]) -> Classifier:
        memories = {label: Memory(clouds[label], taught[label], nudged.get(label)) for label in taught}
        return Classifier(old.landmarks, network, memories)

    def include(chosen: Mapping[Label, np.ndarray]) -> None:
        for label, own in chosen.items():
            if len(own):
                cloud = Cloud.of(rows.features[own])
                clouds[label] = clouds[label].merged(cloud) if label in clouds else cloud

    nudged = {label: memory.nudged for label, memory in old.memories.items()}
    if not fresh:
        return classifier(old.trained, nudged), []
    held = _hold_out(fresh, random)
    early = {label: np.setdiff1d(own, held[label]) for label, own in fresh.items()}
    include(early)
    taught_clouds, usual, moving = {label: clouds[label] for label in taught}, _USUAL, None
    # Rows of known intents should move the boundaries, not redraw them.
    pace = min(1.0, 2 * real_share(taught_clouds, fresh)) if len(taught) == len(old.labels) else 1.0
    if pace < _PACE_OF_A_CORRECTION:
        near = _neighbourhood(old, fresh, rows.features)
        network, usual, moving = old.network.keeping(near), _CORRECTING, len(fresh)
        nearby = {old.labels[output]: clouds[old.labels[output]] for output in near}
        practice: Practice = CorrectingPractice(
            old.network.keeping(near), nearby, rows.features, fresh, random
        )
    else:
        network = old.network.grown_to(len(taught), random)
        usual = replace(usual, learning_rate=usual.learning_rate * pace)
        practice = Practice(taught_clouds, rows.features, fresh, random)

    def current() -> Classifier:
        if moving is None:
            return classifier(network, {})
        return classifier(old.trained, nudged | {label: network.output(n) for n, label in enumerate(fresh)})

    schedule = settings.schedule(sum(map(len, fresh.values())) / practice.real_share, usual, _USUAL_EPOCHS)
    trainer = Trainer(network, schedule, _DROPOUT, random, moving)
    progress.start("Learning intents", schedule.steps)

    before_scoring = int(STEPS_BEFORE_SCORING * schedule.steps)
    practice.run(trainer, early, before_scoring, schedule.batch_size, progress)
    draft, results = current(), []
    for label, own in held.items():
        for verdict in (draft.judge(row, None, None, settings.refusal) for row in rows.features[own]):
            results.append((verdict.ranking[0].intent if verdict.accepted else None) == label.intent)
    include(held)
    practice.run(trainer, fresh, schedule.steps - before_scoring, schedule.batch_size, progress)
    return current(), results


def _neighbourhood(old: Classifier, fresh: Mapping[Label, np.ndarray], features: np.ndarray) -> list[int]:
    """The outputs of the corrected labels, then of those that could gain or lose by the correction."""
    corrected = [old.labels.index(label) for label in fresh]
    means = [old.memories[label].cloud.mean for label in fresh]
    rivals = old.rivals(np.vstack([features[np.concatenate(list(fresh.values()))], *means]))
    return list(dict.fromkeys([*corrected, *rivals.ravel().tolist()]))


def _take_in(
    old: Classifier, rows: Rows
) -> tuple[dict[Label, Cloud], dict[Label, dict[int, int]], dict[Label, np.ndarray]]:
    """Note each text, take corrected ones back from their old intent, and find the rows that are new."""
    clouds = {label: memory.cloud for label, memory in old.memories.items()}
    taught = {label: dict(memory.taught) for label, memory in old.memories.items()}
    lesson = 1 + max((max(own.values(), default=0) for own in taught.values()), default=0)
    stated = set(zip(rows.labels, rows.keys, strict=True))
    fresh: dict[Label, list[int]] = {}
    for index, (label, key) in enumerate(zip(rows.labels, rows.keys, strict=True)):
        if key not in taught.setdefault(label, {}):
            fresh.setdefault(label, []).append(index)
        taught[label][key] = lesson
        for owner in old.owners.get(key, ()):
            if owner.skill == label.skill and (owner, key) not in stated and taught[owner].pop(key, 0):
                clouds[owner] = clouds[owner].without(rows.features[index])
    return clouds, taught, {label: np.array(own) for label, own in fresh.items()}


def _hold_out(fresh: Mapping[Label, np.ndarray], random: np.random.Generator) -> dict[Label, np.ndarray]:
    share = min(HELD_OUT_SHARE, MOST_HELD_OUT / sum(map(len, fresh.values())))
    return {
        label: random.permutation(own)[: min(int(share * len(own) + random.random()), len(own) - 1)]
        for label, own in fresh.items()
    }
