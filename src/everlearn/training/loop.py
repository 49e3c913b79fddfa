"""Adam with warm-up and linear decay, over steps that a method defines."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import TypeAlias, TypeVar

import torch

from everlearn.errors import UsageError
from everlearn.progress import Progress
from everlearn.training.hardware import Hardware

Item = TypeVar("Item")
Step: TypeAlias = Iterable[Callable[[], torch.Tensor]]
"""The parts of one step's loss. Each is differentiated before the next is built, to bound memory."""

_WARMUP_SHARE = 0.1
_MAX_GRADIENT_NORM = 1.0


def train(
    parameters: Sequence[torch.nn.Parameter],
    steps: Iterable[Step],
    *,
    count: int,
    learning_rate: float,
    hardware: Hardware,
    progress: Progress,
) -> None:
    optimizer = torch.optim.Adam(parameters, lr=learning_rate, betas=(0.9, 0.98), eps=1e-8, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, partial(_rate_factor, count=count))
    progress.start("Training", count)
    for step in islice(steps, count):
        for part in step:
            with hardware.mixed_precision():
                loss = part()
            loss.backward()
        descend(optimizer, _MAX_GRADIENT_NORM)
        schedule.step()
        optimizer.zero_grad(set_to_none=False)  # Clearing the memory is quicker than faulting it in again.
        progress.advance()
        progress.stepped()
    optimizer.zero_grad()


def descend(optimizer: torch.optim.Optimizer, max_norm: float) -> None:
    """Clip the gradients, and step."""
    (group,) = optimizer.param_groups
    norm = torch.nn.utils.get_total_norm(
        [w.grad for w in group["params"] if w.grad is not None], foreach=True
    )
    if not norm.isfinite():
        raise UsageError(f"Training diverged. Set a learning_rate below {optimizer.defaults['lr']}.")
    if norm > max_norm:
        torch.nn.utils.clip_grads_with_norm_(group["params"], max_norm, norm, foreach=True)
    optimizer.step()


def _rate_factor(step: int, count: int) -> float:
    warmup = max(1, round(_WARMUP_SHARE * count))
    return min((step + 1) / warmup, (count - step) / (count - warmup + 1))


def shuffled_batches(items: Sequence[Item], size: int) -> Iterator[list[Item]]:
    """Endless epochs over the items, each in a new order."""
    while items:
        for indices in torch.randperm(len(items)).split(size):
            yield [items[index] for index in indices.tolist()]


def within_budget(items: Iterable[Item], cost: Callable[[Item], int], budget: int) -> Iterator[list[Item]]:
    """Split items, in order, into runs whose costs stay within a budget where they can."""
    run: list[Item] = []
    spent = 0
    for item in items:
        if run and spent + cost(item) > budget:
            yield run
            run, spent = [], 0
        run.append(item)
        spent += cost(item)
    if run:
        yield run
