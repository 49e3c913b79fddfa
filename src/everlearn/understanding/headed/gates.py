"""Hard attention to the task (Serrà et al., 2018): each skill learns which units it uses, and they freeze."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

_MAX_SHARPNESS = 400.0
_FIRST_SPREAD = 0.02  # Adam can carry an embedding this small across 0 within a short lesson.


@dataclass(frozen=True)
class Turn:
    """Whose pass it is. Skills are known by their place in the order of first lessons."""

    place: int
    others: Sequence[int]
    """The other skills that are still known."""
    is_token: Tensor
    sharpness: float | None
    """None outside training, when a gate is open or shut."""


def annealed_sharpness(step: int, steps_per_epoch: int) -> float:
    """Rises within each epoch, from where every gate is half open to where they are nearly binary."""
    share = (step % steps_per_epoch + 1) / steps_per_epoch
    return 1 / _MAX_SHARPNESS + (_MAX_SHARPNESS - 1 / _MAX_SHARPNESS) * share


class GatedUnits(nn.Module):
    """A residual layer of units that all skills share."""

    def __init__(self, width: int, units: int) -> None:
        super().__init__()
        self.down, self.up = nn.Linear(width, units), nn.Linear(units, width, bias=False)
        nn.init.zeros_(self.up.weight)
        self.embeddings = nn.ParameterList()

    def add_skill(self) -> None:
        self.embeddings.append(_FIRST_SPREAD * torch.randn_like(self.down.bias))

    def gates(self, turn: Turn) -> Tensor:
        embedding = self.embeddings[turn.place]
        if turn.sharpness is None:
            return (embedding > 0).float()
        # The paper's gradient compensation: sharp going forward, and a plain sigmoid's slope going back.
        plain = embedding.sigmoid()
        return (turn.sharpness * embedding).sigmoid().detach() + plain - plain.detach()

    def free(self, turn: Turn) -> Tensor:
        """Which units no other skill uses."""
        is_free = torch.ones_like(self.down.bias, dtype=torch.bool)
        for place in turn.others:
            is_free &= self.embeddings[place] <= 0
        return is_free

    def forward(self, hidden: Tensor, turn: Turn) -> Tensor:
        free = self.free(turn)
        inputs = functional.linear(
            hidden, _only(free[:, None], self.down.weight), _only(free, self.down.bias)
        )
        return hidden + functional.linear(
            functional.gelu(inputs) * self.gates(turn), _only(free, self.up.weight)
        )


def _only(may_learn: Tensor, weight: Tensor) -> Tensor:
    return weight.where(may_learn, weight.detach()) if torch.is_grad_enabled() else weight


def share_taken(layers: Sequence[GatedUnits], turn: Turn) -> Tensor:
    """The sparsity penalty: the share of the free units that a skill's gates let through."""
    free = torch.stack([layer.free(turn) for layer in layers])
    return (torch.stack([layer.gates(turn) for layer in layers]) * free).sum() / free.sum().clamp(min=1)
