"""UCL (Ahn et al., 2019): each unit learns how much noise it bears, and the sure ones are held still."""

import math
from typing import Annotated, Any

import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor
from torch.nn import functional

from everlearn.dialogue.glmp.method import Glmp
from everlearn.dialogue.glmp.network import glmp_loss
from everlearn.dialogue.glmp.settings import GlmpSettings
from everlearn.dialogue.glmp.task import Drawn, Task
from everlearn.dialogue.glmp.weights import Weights, clear_padding, initial_variance, table_names
from everlearn.method import State
from everlearn.pretrained import Pretrained
from everlearn.training.networks import as_arrays

_FIRST_TASK_PULL = 0.01
_DEVIATION_WEIGHT = 0.03


class UclSettings(GlmpSettings):
    fixed = GlmpSettings.fixed | {"kappa"}

    kappa: Annotated[float, Field(gt=0, lt=1)] = 0.003
    """The share of a weight's initial variance that is noise."""
    strength: NonNegativeFloat = 0.03
    """The weight of the penalty, which the paper calls lambda."""


class Anchor:
    """One matrix or bias at the end of the last task. Tensors for units end in an axis of size 1."""

    def __init__(self, mean: Tensor, deviation: Tensor, initial_deviation: float, is_old: Tensor) -> None:
        self._mean, self._deviation = mean, deviation
        importance = (initial_deviation / deviation).square()
        self._on_squares = importance * torch.where(is_old, 1.0, _FIRST_TASK_PULL) / 2
        self._on_absolutes = importance * mean.square() * is_old

    def mean_penalty(self, mean: Tensor) -> Tensor:
        change = (mean - self._mean).abs()
        return (change * torch.addcmul(self._on_absolutes, self._on_squares, change)).sum()

    def deviation_penalty(self, deviation: Tensor) -> Tensor:
        ratio, variance = (deviation / self._deviation).square(), deviation.square()
        return _DEVIATION_WEIGHT / 2 * (ratio - ratio.log() + variance - variance.log()).sum()


class Ucl(Glmp):
    settings_type = UclSettings

    def __init__(self, model: Pretrained | None, settings: Any) -> None:
        super().__init__(model, settings)
        self._rho: Weights = {}

    def train(self, task: Task) -> None:
        anchors = self._anchors(task.old_words)

        def loss(drawn: Drawn) -> Tensor:
            noisy, penalty = dict(self.weights), torch.zeros((), device=self.device)
            for name, rho in self._rho.items():
                mean, deviation = self.weights[name], functional.softplus(rho)
                noisy[name] = torch.addcmul(mean, deviation, torch.randn_like(mean))
                penalty = (
                    penalty + anchors[name].mean_penalty(mean) + anchors[name].deviation_penalty(deviation)
                )
                if (bias := _bias_of(name)) in anchors:
                    penalty = penalty + anchors[bias].mean_penalty(self.weights[bias][..., None])
            clear_padding(noisy)
            plain = glmp_loss(task.forward(noisy, drawn.batch), drawn.batch)
            return plain + self.settings.strength * penalty / len(drawn.batch)

        task.fit(self.objective(loss, extra=list(self._rho.values())))

    def _anchors(self, old_words: int) -> dict[str, Anchor]:
        """Also gives units that are new their noise, and their means the rest of the variance."""
        anchors, kappa, tables = {}, self.settings.kappa, table_names(self.weights)
        for name in sorted({*tables, *(name for name in self.weights if name.endswith(".weight"))}):
            mean = self.weights[name]
            variance = initial_variance(name) if name in tables else 2 / mean.shape[-1]
            initial = math.sqrt(kappa * variance)
            rho = torch.full_like(mean[..., :1], math.log(math.expm1(initial)))
            known = len(self._rho.get(name, ()))
            is_old = torch.zeros_like(rho, dtype=torch.bool)
            if known:
                rho[:known], is_old[:known] = self._rho[name], True
            if name in tables:
                mean[old_words:] *= math.sqrt(1 - kappa)
            elif not known:
                mean.normal_(0, math.sqrt((1 - kappa) * variance))
            self._rho[name] = rho
            unit = (functional.softplus(rho), initial, is_old)
            anchors[name] = Anchor(mean.clone(), *unit)
            if name not in tables:
                anchors[_bias_of(name)] = Anchor(self.weights[_bias_of(name)][..., None].clone(), *unit)
        return anchors

    def state(self) -> State:
        return {**super().state(), "rho.safetensors": as_arrays(self._rho)}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._rho = self.on_device(state["rho.safetensors"])


def _bias_of(matrix: str) -> str:
    return matrix.removesuffix(".weight") + ".bias"
