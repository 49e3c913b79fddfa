"""Adam with warm-up and linear decay, over steps that a method defines."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice, repeat

import torch

from everlearn.errors import UsageError
from everlearn.progress import TRAINING, Progress
from everlearn.training.checkpoints import Checkpoints
from everlearn.training.hardware import Hardware
from everlearn.training.schedule import rate_factor
from everlearn.training.team import team

type Step = Iterable[Callable[[], torch.Tensor]]
"""The parts of one step's loss. Each is differentiated before the next is built, to bound memory."""

_MAX_GRADIENT_NORM = 1.0


def train(
    parameters: Sequence[torch.nn.Parameter],
    steps: Iterable[Step],
    *,
    count: int,
    learning_rate: float,
    hardware: Hardware,
    progress: Progress,
    activity: str = TRAINING,
) -> None:
    """Give another `activity` for weights that are not the ones that answer."""
    optimizer = torch.optim.Adam(parameters, lr=learning_rate, betas=(0.9, 0.98), eps=1e-8, fused=True)
    for parameter in parameters:
        parameter.grad = torch.zeros_like(parameter)
    members, seed = team(), _drawn_seed()
    checkpoints = Checkpoints(progress.keeping(), optimizer)
    done = checkpoints.restore()
    progress.start(activity, count)
    progress.skip(done)
    for number, step in islice(enumerate(steps), done, count):
        torch.manual_seed(seed + 1 + number * members.size + members.rank)  # So that any step can be resumed.
        for part in islice(step, members.rank, None, members.size):
            with hardware.mixed_precision():
                loss = part()
            loss.backward()
        members.add_up_gradients(parameters)
        optimizer.param_groups[0]["lr"] = learning_rate * rate_factor(number, count)
        descend(optimizer, _MAX_GRADIENT_NORM)
        optimizer.zero_grad(set_to_none=False)  # Clearing the memory is quicker than faulting it in again.
        progress.advance()
        if activity == TRAINING:
            progress.stepped()
        checkpoints.save_if_due(number + 1)
    optimizer.zero_grad()
    torch.manual_seed(seed)  # The members of a team drew differently, and must agree again.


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


def _drawn_seed() -> int:
    return int(torch.randint(2**62, ()))


def shuffled_batches[Item](items: Sequence[Item], size: int) -> Iterator[list[Item]]:
    """Endless epochs over the items, each in a new order. With no items, every batch is empty."""
    # Its own generator lets a resumed training pass over batches without computing their losses.
    generator = torch.Generator().manual_seed(_drawn_seed())
    orders = (torch.randperm(len(items), generator=generator) for _ in repeat(None))
    return ([items[index] for index in batch.tolist()] for order in orders for batch in order.split(size))


def passes[Item](batch: Sequence[Item], cost: Callable[[Item], int], budget: int) -> Iterator[list[Item]]:
    """A batch in order, as at least one part for each member of the team where it can be."""
    share = math.ceil(len(batch) / team().size)
    for start in range(0, len(batch), share):
        yield from within_budget(batch[start : start + share], cost, budget)


def within_budget[Item](
    items: Iterable[Item], cost: Callable[[Item], int], budget: int
) -> Iterator[list[Item]]:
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
