"""A lesson for the classifier: real new rows, and fresh draws from every intent's Gaussian."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from everlearn.progress import Progress
from everlearn.training.small_network import Network, Schedule, Trainer, softmax
from everlearn.understanding.feature_replay.classifier import Classifier
from everlearn.understanding.feature_replay.cloud import Cloud, Noise
from everlearn.understanding.feature_replay.memory import Label, Memory
from everlearn.understanding.feature_replay.settings import ReplaySettings

_USUAL = Schedule(steps=150, batch_size=256, learning_rate=1e-3)
_USUAL_EPOCHS = 9
# Below this, a lesson is about 1% of the bot's rows or less, and moves only its own intents' outputs.
_PACE_OF_A_CORRECTION = 0.1
_CORRECTING = Schedule(steps=30, batch_size=256, learning_rate=7e-3)
_DROPOUT = 0.2
_SMOOTHING = 0.05
# An intent's number of examples says something about its traffic, but little when it is small.
_PRIOR_POWER, _PRIOR_ROWS = 0.8, 10
_DRAWS_FOR_A_LABEL = 96
_DRAWS_IN_ALL = 16_000
_EMPHASIS_ON_NEW_ROWS = 4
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
    labels, usual, moving = list(taught), _USUAL, None
    network = old.network.grown_to(len(labels), random)
    if len(labels) == len(old.labels):  # Rows of known intents should move boundaries, not redraw them.
        pace = 2 * _real_share({label: clouds[label] for label in labels}, fresh)
        usual = replace(usual, learning_rate=usual.learning_rate * min(1.0, pace))
        if pace < _PACE_OF_A_CORRECTION:
            near = _neighbourhood(old, fresh, rows.features)
            labels, network = [labels[output] for output in near], network.keeping(near)
            usual, moving = _CORRECTING, len(fresh)

    def current() -> Classifier:
        if moving is None:
            return classifier(network, {})
        return classifier(old.trained, nudged | {label: network.output(n) for n, label in enumerate(fresh)})

    smoothing = _SMOOTHING * len(labels) / len(taught)  # Each label gets what it would among them all.
    practice = _Practice({label: clouds[label] for label in labels}, rows.features, fresh, random, smoothing)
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


def _proportions(clouds: Mapping[Label, Cloud], fresh: Mapping[Label, np.ndarray]) -> tuple[np.ndarray, ...]:
    """For each label: its rows, its prior, and the share of its rows that are new."""
    counts = np.array([cloud.count for cloud in clouds.values()], np.float64)
    priors = (counts + _PRIOR_ROWS) ** _PRIOR_POWER
    return (
        counts,
        priors / priors.sum(),
        np.minimum([len(fresh.get(label, ())) for label in clouds] / counts, 1),
    )


def _real_share(clouds: Mapping[Label, Cloud], fresh: Mapping[Label, np.ndarray]) -> float:
    """How much of a batch is new rows, and not draws."""
    _, priors, new = _proportions(clouds, fresh)
    due = float(priors @ new)
    return min(_EMPHASIS_ON_NEW_ROWS * due, max(0.5, 0.8 * due))


class _Practice:
    """Batches in which each label has its due weight, however new rows and draws are mixed."""

    def __init__(
        self,
        clouds: Mapping[Label, Cloud],
        features: np.ndarray,
        fresh: Mapping[Label, np.ndarray],
        random: np.random.Generator,
        smoothing: float,
    ) -> None:
        self._features, self._random, self._smoothing = features, random, smoothing
        self._outputs = {label: output for output, label in enumerate(clouds)}
        self._counts, self._priors, new = _proportions(clouds, fresh)
        self.real_share = _real_share(clouds, fresh)

        budget = min(_DRAWS_IN_ALL, _DRAWS_FOR_A_LABEL * len(clouds) + 1000)
        replayed = self._priors * (1 - 0.75 * new)
        sizes = np.ceil(budget * replayed / replayed.sum()).astype(int)
        self._draws = Noise(random, features.shape[1]).draws(list(clouds.values()), sizes)
        self._draw_targets = np.repeat(np.arange(len(clouds)), sizes)
        self._skills = np.unique([label.skill for label in clouds], return_inverse=True)[1]

    def run(
        self,
        trainer: Trainer,
        real: Mapping[Label, np.ndarray],
        steps: int,
        batch_size: int,
        progress: Progress,
    ) -> None:
        rows = np.concatenate(list(real.values()))
        targets = np.repeat([self._outputs[label] for label in real], list(map(len, real.values())))
        weights = (self._priors / self._counts)[targets]
        weights /= weights.sum()
        outputs = len(self._priors)
        seen = self.real_share * np.bincount(targets, weights, outputs)
        seen += (1 - self.real_share) * np.bincount(self._draw_targets) / len(self._draws)
        # Adding this to the logits in training cancels the bias of showing new labels more often.
        excess = np.log(seen / self._priors).astype(np.float32)
        cumulative = weights.cumsum()[:-1]
        for _ in range(steps):
            real_count = int(self.real_share * batch_size + self._random.random())
            chosen = cumulative.searchsorted(self._random.random(real_count))
            drawn = self._random.integers(len(self._draws), size=batch_size - real_count)
            batch = np.concatenate([self._features[rows[chosen]], self._draws[drawn]])
            trainer.step(
                batch, partial(self._error, np.r_[targets[chosen], self._draw_targets[drawn]], excess)
            )
            progress.advance()

    def _error(self, targets: np.ndarray, excess: np.ndarray, logits: np.ndarray) -> np.ndarray:
        """Smoothed cross-entropy over all labels, and again within the row's skill."""
        logits += excess
        same = self._skills[targets, None] == self._skills
        smoothing = softmax(excess)
        error = softmax(logits) - self._smoothing * smoothing
        within = same * smoothing
        error += softmax(np.where(same, logits, -np.inf)) - self._smoothing * within / within.sum(
            1, keepdims=True
        )
        error[np.arange(len(targets)), targets] -= 2 * (1 - self._smoothing)
        return error
