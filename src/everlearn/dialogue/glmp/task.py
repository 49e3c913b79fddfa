"""One skill's lesson as GLMP trains on it: Adam, until the validation score stops rising."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain

import torch
from torch import Tensor

from everlearn.dialogue.glmp.batch import Batch, epoch
from everlearn.dialogue.glmp.network import Dropout, Output, run
from everlearn.dialogue.glmp.settings import GlmpSettings
from everlearn.dialogue.glmp.vocabulary import Encoded
from everlearn.progress import Progress
from everlearn.training.hardware import Hardware
from everlearn.training.loop import descend

BATCH_SIZE = 32
_LEARNING_RATE = 2e-3
_ROUNDS_BEFORE_HALVING = 2
_MAX_GRADIENT_NORM = 10.0
_FEWEST_STEPS_IN_A_ROUND = 16  # Patience counted in the epochs of a few dialogues would end too soon.


@dataclass(frozen=True)
class Drawn:
    """A training batch. The last `replayed` of its samples come from the buffer."""

    batch: Batch
    replayed: int


@dataclass(frozen=True)
class Objective:
    """What a method makes of the shared training."""

    parameters: Sequence[Tensor]
    loss: Callable[[Drawn], Tensor]
    weights: Callable[[], Mapping[str, Tensor]]
    """Those to answer with."""
    after_step: Callable[[float], None] = lambda epochs_done: None
    also_restored: Sequence[Tensor] = ()


@dataclass
class Task:
    samples: Sequence[Encoded]
    score: Callable[[Mapping[str, Tensor]], float]
    """On the validation dialogues, from 0 to 1."""
    old_words: int
    """How many ids the network knew before, which is 0 in its first lesson."""
    settings: GlmpSettings
    hardware: Hardware
    progress: Progress
    buffer: Sequence[Encoded] = ()
    buffer_share: float = 0.0
    views: int = 1
    """How many times a batch holds each of its samples."""
    dropout: Dropout = field(init=False)

    def __post_init__(self) -> None:
        self.dropout = Dropout(self.settings.dropout)

    @property
    def _batch_parts(self) -> tuple[int, int]:
        size = self.settings.batch_size or BATCH_SIZE
        replayed = min(size - 1, round(size * self.buffer_share)) if self.buffer else 0
        return size - replayed, replayed

    @property
    def steps_in_an_epoch(self) -> int:
        return math.ceil(len(self.samples) / self._batch_parts[0])

    def forward(
        self, weights: Mapping[str, Tensor], batch: Batch, *, with_last_query: bool = False
    ) -> Output:
        """The student's pass, with dropout and one draw for teacher forcing."""
        inputs = batch.forced_inputs() if torch.rand(()) < self.settings.teacher_forcing else None
        return run(weights, batch, inputs, self.dropout, with_last_query=with_last_query)

    def fit(
        self, objective: Objective, *, epochs: int | None = None, learning_rate: float | None = None
    ) -> None:
        """Train for `epochs` exactly, or else stop early. Either way, end on the best weights."""
        settings, steps = self.settings, self.steps_in_an_epoch
        epochs = epochs or settings.epochs
        rate, last = learning_rate or settings.learning_rate or _LEARNING_RATE, epochs or settings.max_epochs
        for parameter in objective.parameters:
            parameter.requires_grad_()
        optimizer = torch.optim.Adam(objective.parameters, lr=rate, fused=True)
        tracked = [*objective.parameters, *objective.also_restored]
        best, best_score, stale, flawless, done = tracked, -math.inf, 0, 0, 0
        self.progress.start("Training" if epochs else "Training, at most", last * steps)
        for number in range(1, last + 1):
            for samples in epoch(self.samples, self._batch_parts[0]):
                with self.hardware.mixed_precision():
                    loss = objective.loss(self._drawn(samples))
                loss.backward()
                descend(optimizer, _MAX_GRADIENT_NORM)
                optimizer.zero_grad()
                done += 1
                with torch.no_grad():
                    objective.after_step(done / steps)
                self.progress.advance()
            if number % math.ceil(_FEWEST_STEPS_IN_A_ROUND / steps) and number < last:
                continue
            with torch.no_grad():
                score = self.score(objective.weights())
            stale = 0 if score >= best_score else stale + 1
            if not stale:
                best, best_score = [tensor.detach().clone() for tensor in tracked], score
            elif stale % _ROUNDS_BEFORE_HALVING == 0:
                rate = optimizer.param_groups[0]["lr"] = max(rate / 2, min(rate, settings.lowest_rate))
            flawless = flawless + 1 if math.isclose(score, 1) else 0  # Else such ties would never end.
            if max(stale, flawless) >= settings.patience and not epochs:
                break
        for tensor, kept in zip(tracked, best, strict=True):
            tensor.requires_grad_(False).copy_(kept)

    def _drawn(self, current: Sequence[Encoded]) -> Drawn:
        chosen = torch.randperm(len(self.buffer))[: self._batch_parts[1]].tolist()
        samples = chain(current, (self.buffer[number] for number in chosen))
        batch = Batch.of([sample for sample in samples for _ in range(self.views)], self.hardware.device)
        return Drawn(batch.with_word_dropout(self.settings.word_dropout), len(chosen) * self.views)
