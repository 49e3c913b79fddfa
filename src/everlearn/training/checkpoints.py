"""A training's state on disk, so that a killed benchmark goes on from the middle of a lesson."""

import time
from collections.abc import Sequence

import torch
from safetensors.torch import load_file, save_file

from everlearn.progress import Keeping

_MOMENTS = ("step", "exp_avg", "exp_avg_sq")


class Checkpoints:
    """Of the weights and Adam's moments. All else is made again from the seed."""

    def __init__(self, keeping: Keeping | None, optimizer: torch.optim.Adam) -> None:
        self._keeping, self._optimizer = keeping, optimizer
        self._weights: Sequence[torch.Tensor] = optimizer.param_groups[0]["params"]
        self._saved_at = time.monotonic()

    def restore(self) -> int:
        """How many steps were done."""
        if self._keeping is None or not self._keeping.path.is_file():
            return 0
        stored = load_file(self._keeping.path)
        state = {}
        for number, weight in enumerate(self._weights):
            weight.data.copy_(stored[f"{number}.weight"])
            state[number] = {name: stored[f"{number}.{name}"] for name in _MOMENTS}
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": state})
        return int(stored["done"])

    def save_if_due(self, done: int) -> None:
        if self._keeping is None or time.monotonic() - self._saved_at < self._keeping.seconds:
            return
        tensors = {"done": torch.tensor(done)}
        for number, weight in enumerate(self._weights):
            tensors[f"{number}.weight"] = weight.detach()
            tensors |= {f"{number}.{name}": self._optimizer.state[weight][name] for name in _MOMENTS}
        unfinished = self._keeping.path.with_suffix(".part")
        unfinished.parent.mkdir(exist_ok=True)
        save_file(tensors, unfinished)
        unfinished.replace(self._keeping.path)
        self._saved_at = time.monotonic()
