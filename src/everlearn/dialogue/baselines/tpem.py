"""TPEM (Geng et al., 2021) with no task given at test time: expand, train under a mask, prune, retrain.

Every input is answered with the latest width, mask and decoder.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from everlearn.dialogue.glmp.method import Glmp
from everlearn.dialogue.glmp.network import glmp_loss
from everlearn.dialogue.glmp.task import Drawn, Objective, Task
from everlearn.dialogue.glmp.weights import WORDS, Weights, laid_over, table_names
from everlearn.method import State
from everlearn.pretrained import Pretrained
from everlearn.training.networks import as_arrays

_WEIGHT_DECAY = 5e-5
_FIRST_SCORE, _THRESHOLD, _SCORE_RATE = 0.01, 0.005, 5e-5
_SCORE_EPOCHS, _COSINE_EPOCHS = 15, 30
_RETRAINING_EPOCHS, _RETRAINING_RATE = 6, 1e-4


def expanded(width: int, free_share: float, batches: int) -> tuple[int, float]:
    """The next task's width, and the share of weights that is then free."""
    free_share /= 2
    growth = 32 * (0.5 - free_share) * math.log1p(batches / 50)
    width = max(width, math.floor(width + growth))
    return width, free_share + growth / width


def _score_rate(epochs_done: float) -> float:
    if epochs_done < 1:
        return _SCORE_RATE * epochs_done
    decay = (1 + math.cos(math.pi * (epochs_done - 1) / (_COSINE_EPOCHS - 1))) / 2
    return _SCORE_RATE * decay if epochs_done <= _SCORE_EPOCHS else 0.0


def smaller_half(weight: Tensor, among: Tensor, *, by_row: bool) -> Tensor:
    """The half of the chosen entries that is smallest in magnitude, in each row or each matrix."""
    sizes = weight.abs().masked_fill(~among, torch.inf).flatten(-1 if by_row else -2)
    ranks = sizes.argsort(dim=-1, stable=True).argsort(-1)
    return (ranks < sizes.isfinite().sum(-1, keepdim=True) // 2).view_as(weight)


class Tpem(Glmp):
    def __init__(self, model: Pretrained | None, settings: Any) -> None:
        super().__init__(model, settings)
        self._unmasked: Weights = {}
        self._is_owned: Weights = {}
        self._free_share = 1.0

    def train(self, task: Task) -> None:
        is_free = self._expand(task)
        scores = {name: torch.full_like(self.weights[name], _FIRST_SCORE) for name in is_free}
        self._train_masked(task, is_free, scores)

        tables = table_names(self.weights)
        for name, mine in is_free.items():
            pruned = smaller_half(self.weights[name], mine, by_row=name in tables)
            self.weights[name][pruned] = 0
            is_free[name], self._is_owned[name] = mine & ~pruned, ~pruned
        masks = {name: (score > _THRESHOLD).float() for name, score in scores.items()}
        retraining = self._objective(task, is_free, lambda: masks)
        task.fit(retraining, epochs=_RETRAINING_EPOCHS, learning_rate=_RETRAINING_RATE)
        self._unmasked = {name: self.weights[name] for name in masks}
        self.weights = dict(retraining.weights())

    def _expand(self, task: Task) -> Weights:
        """Bring back what the last mask hid, widen the network, and say which weights no task owns."""
        old_width = width = self.weights[WORDS].shape[1]
        self.weights = laid_over(self._unmasked, self.weights, width, width)
        if task.old_words:
            width, self._free_share = expanded(width, self._free_share, task.steps_in_an_epoch)
            self.grow(width)
        ownable = [*table_names(self.weights), *(f"context.{n}.weight" for n in ("input", "state", "merge"))]
        unowned = {name: torch.zeros_like(self.weights[name], dtype=torch.bool) for name in ownable}
        self._is_owned = laid_over(self._is_owned, unowned, old_width, width)
        return {name: ~owned for name, owned in self._is_owned.items()}

    def _train_masked(self, task: Task, is_free: Weights, scores: Weights) -> None:
        def masks() -> Weights:
            # The gradient passes straight through the threshold.
            return {name: (score > _THRESHOLD) + (score - score.detach()) for name, score in scores.items()}

        objective = self._objective(task, is_free, masks)
        if not task.old_words:
            task.fit(objective)
            return
        optimizer = torch.optim.Adam([score.requires_grad_() for score in scores.values()], fused=True)

        def after_step(epochs_done: float) -> None:
            objective.after_step(epochs_done)
            optimizer.param_groups[0]["lr"] = _score_rate(epochs_done)
            optimizer.step()
            optimizer.zero_grad()

        task.fit(replace(objective, after_step=after_step, also_restored=list(scores.values())))

    def _objective(
        self, task: Task, is_trained: Weights, masks: Callable[[], Mapping[str, Tensor]]
    ) -> Objective:
        def trained() -> Weights:
            return {name: self.weights[name] * mine for name, mine in is_trained.items()}

        fixed = {name: self.weights[name] * ~mine for name, mine in is_trained.items()}

        def masked(own: Weights) -> Weights:
            return self.weights | {name: (own[name] + fixed[name]) * mask for name, mask in masks().items()}

        def loss(drawn: Drawn) -> Tensor:
            own = trained()
            decay = _WEIGHT_DECAY / 2 * sum(weight.square().sum() for weight in own.values())
            return glmp_loss(task.forward(masked(own), drawn.batch), drawn.batch) + decay

        return replace(self.objective(loss), weights=lambda: masked(trained()))

    def state(self) -> State:
        return {
            **super().state(),
            "unmasked.safetensors": as_arrays(self._unmasked),
            "owned.safetensors": as_arrays(self._is_owned),
            "free.json": self._free_share,
        }

    def restore(self, state: State) -> None:
        super().restore(state)
        self._unmasked = self.on_device(state["unmasked.safetensors"])
        self._is_owned = self.on_device(state["owned.safetensors"])
        self._free_share = state["free.json"]
