"""The processes that `accelerate launch` starts for one run, each with its own device."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

import torch

from everlearn.errors import import_extra


@dataclass(frozen=True)
class Team:
    """Every member runs the whole program from one seed, and computes a share of each step's gradient."""

    rank: int = 0
    size: int = 1

    def add_up_gradients(self, weights: Sequence[torch.Tensor]) -> None:
        if self.size > 1:
            gradients = (weight.grad for weight in weights if weight.grad is not None)
            for sent in filter(None, [torch.distributed.all_reduce(g, async_op=True) for g in gradients]):
                sent.wait()

    def wait_for_all(self) -> None:
        if self.size > 1:
            torch.distributed.barrier()


_joined: list[Team] = []


def joined_team() -> Team:
    """Join the other processes, if a launcher started some. That also chooses this one's GPU."""
    if int(os.environ.get("WORLD_SIZE", 1)) > 1 and not _joined:
        state = import_extra("accelerate", "papers").PartialState(cpu=not torch.cuda.is_available())
        _joined.append(Team(state.process_index, state.num_processes))
    return team()


def team() -> Team:
    return _joined[0] if _joined else Team()
