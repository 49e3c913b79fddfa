"""Which row a reply is about: a small network that scores each row against the user's words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from everlearn.progress import Progress
from everlearn.training.small_network import Network, Schedule, Trainer, softmax

_HIDDEN = 64
_DROPOUT = 0.1
_PRIOR_WEIGHT = 2.0
_PULL_TO_THE_PRIOR = 0.03  # So that what no lesson showed, such as a change of topic, is left to the prior.


class Choice(NamedTuple):
    """One turn's candidate rows."""

    words: np.ndarray
    rows: np.ndarray
    prior: np.ndarray
    is_right: np.ndarray

    def inputs(self, width: int) -> np.ndarray:
        inputs = np.zeros((len(self.rows), width), np.float32)
        inputs[:, : len(self.words)] = self.words
        inputs[:, len(self.words) : len(self.words) + self.rows.shape[1]] = self.rows
        return inputs


@dataclass(frozen=True)
class Ranker:
    network: Network | None = None

    @classmethod
    def fit(cls, choices: Sequence[Choice], schedule: Schedule, seed: int, progress: Progress) -> Ranker:
        if not choices:
            return cls()
        random = np.random.default_rng(seed)
        width = max(len(choice.words) + choice.rows.shape[1] for choice in choices)
        network = Network.new(width, _HIDDEN, random).grown_to(1, random)
        most_rows = schedule.batch_size * max(len(choice.rows) for choice in choices)
        trainer = Trainer(
            network, Schedule(schedule.steps, most_rows, schedule.learning_rate), _DROPOUT, random
        )
        progress.start("Learning which row", schedule.steps)
        for _ in range(schedule.steps):
            batch = [choices[n] for n in random.integers(len(choices), size=schedule.batch_size).tolist()]
            trainer.step(np.concatenate([choice.inputs(width) for choice in batch]), partial(_error, batch))
            progress.advance()
        return cls(network)

    def chances(self, choice: Choice) -> np.ndarray:
        logits = _PRIOR_WEIGHT * choice.prior
        if self.network:
            width = max(self.network.hidden_weight.shape[1], len(choice.words) + choice.rows.shape[1])
            logits = (
                logits
                + self.network.logits(choice.inputs(width)[:, : self.network.hidden_weight.shape[1]])[:, 0]
            )
        return softmax(logits)

    def arrays(self) -> dict[str, np.ndarray]:
        return self.network.arrays() if self.network else {}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Ranker:
        return cls(Network.from_arrays(arrays) if arrays else None)


def _error(batch: Sequence[Choice], logits: np.ndarray) -> np.ndarray:
    """The gradient of minus the log of the right rows' summed chance, within each turn."""
    sizes = [len(choice.rows) for choice in batch]
    starts = np.cumsum(sizes) - sizes
    scores = logits[:, 0] + _PRIOR_WEIGHT * np.concatenate([choice.prior for choice in batch])

    def within_turns(scores: np.ndarray) -> np.ndarray:
        weights = np.exp(scores - np.maximum.reduceat(scores, starts).repeat(sizes))
        return weights / np.add.reduceat(weights, starts).repeat(sizes)

    right = np.where(np.concatenate([choice.is_right for choice in batch]), scores, -np.inf)
    pull = _PULL_TO_THE_PRIOR * logits[:, 0] / np.repeat(sizes, sizes)
    return (within_turns(scores) - within_turns(right) + pull)[:, None].astype(np.float32)
