"""The batches and the loss of a lesson for the classifier."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from everlearn.progress import Progress
from everlearn.training.small_network import Network, Trainer, softmax
from everlearn.understanding.feature_replay.cloud import Cloud, Noise
from everlearn.understanding.feature_replay.memory import Label

_SMOOTHING = 0.05
# An intent's number of examples says something about its traffic, but little when it is small.
_PRIOR_POWER, _PRIOR_ROWS = 0.8, 10
_DRAWS_FOR_A_LABEL = 96
_DRAWS_IN_ALL = 16_000
_EMPHASIS_ON_NEW_ROWS = 4


def _proportions(clouds: Mapping[Label, Cloud], fresh: Mapping[Label, np.ndarray]) -> tuple[np.ndarray, ...]:
    """For each label: its rows, its prior, and the share of its rows that are new."""
    counts = np.array([cloud.count for cloud in clouds.values()], np.float64)
    priors = (counts + _PRIOR_ROWS) ** _PRIOR_POWER
    return (
        counts,
        priors / priors.sum(),
        np.minimum([len(fresh.get(label, ())) for label in clouds] / counts, 1),
    )


def real_share(clouds: Mapping[Label, Cloud], fresh: Mapping[Label, np.ndarray]) -> float:
    """How much of a batch is new rows, and not draws."""
    _, priors, new = _proportions(clouds, fresh)
    due = float(priors @ new)
    return min(_EMPHASIS_ON_NEW_ROWS * due, max(0.5, 0.8 * due))


class Practice:
    """Batches in which each label has its due weight, however new rows and draws are mixed."""

    def __init__(
        self,
        clouds: Mapping[Label, Cloud],
        features: np.ndarray,
        fresh: Mapping[Label, np.ndarray],
        random: np.random.Generator,
    ) -> None:
        self._features, self._random = features, random
        self._outputs = {label: output for output, label in enumerate(clouds)}
        self._counts, self._priors, new = _proportions(clouds, fresh)
        self.real_share = real_share(clouds, fresh)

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
            labels = np.r_[targets[chosen], self._draw_targets[drawn]]
            trainer.step(batch, partial(self._error, batch[real_count:], labels, excess))
            progress.advance()

    def _error(
        self, draws: np.ndarray, targets: np.ndarray, excess: np.ndarray, logits: np.ndarray
    ) -> np.ndarray:
        """Smoothed cross-entropy over all labels, and again within the row's skill."""
        logits += excess
        same = self._skills[targets, None] == self._skills
        smoothing = softmax(excess)
        error = softmax(logits) - _SMOOTHING * smoothing
        within = same * smoothing
        error += softmax(np.where(same, logits, -np.inf)) - _SMOOTHING * within / within.sum(1, keepdims=True)
        error[np.arange(len(targets)), targets] -= 2 * (1 - _SMOOTHING)
        return error


class CorrectingPractice(Practice):
    """Draws keep the old network's answers, so nothing moves that the new rows do not ask to."""

    def __init__(
        self,
        old: Network,
        clouds: Mapping[Label, Cloud],
        features: np.ndarray,
        fresh: Mapping[Label, np.ndarray],
        random: np.random.Generator,
    ) -> None:
        super().__init__(clouds, features, fresh, random)
        self._old = old

    def _error(
        self, draws: np.ndarray, targets: np.ndarray, excess: np.ndarray, logits: np.ndarray
    ) -> np.ndarray:
        error, real = softmax(logits), len(targets) - len(draws)
        error[np.arange(real), targets[:real]] -= 1
        error[real:] -= softmax(self._old.logits(draws))  # The trainer's dropout has changed them in place.
        return error
