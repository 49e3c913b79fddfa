"""GRUs over sequences of unequal length, with no padding.

On a CPU, PyTorch's own GRU records some thirty operations for each step. This one takes three to go back
through a step, and finds the weights' gradient in one product.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor


@dataclass(frozen=True)
class Packing:
    """Positions in time order: every sequence's first, longest sequence first, then every second one."""

    sizes: list[int]
    """How many sequences reach each step."""
    rows: Tensor
    steps: Tensor
    flat: Tensor
    """Each position's place when the sequences lie end to end."""
    last: Tensor
    """Each sequence's last position."""
    mirrored: Tensor
    """The position as far from its sequence's end as this one is from the start."""
    previous: Tensor
    """The position before, for every position past the first step."""

    @classmethod
    def of(cls, lengths: np.ndarray, device: torch.device) -> Packing:
        order = np.argsort(-lengths, kind="stable")
        steps, ranks = np.nonzero(lengths[order] > np.arange(lengths.max())[:, None])
        sizes, rows = np.bincount(steps), order[ranks]
        starts = sizes.cumsum() - sizes
        arrays = (
            rows,
            steps,
            (lengths.cumsum() - lengths)[rows] + steps,
            starts[lengths - 1] + order.argsort(),
            starts[lengths[rows] - 1 - steps] + ranks,
            (starts[steps - 1] + ranks)[len(lengths) :],
        )
        return cls(sizes.tolist(), *(torch.as_tensor(array, device=device) for array in arrays))

    @property
    def order(self) -> Tensor:
        return self.rows[: self.sizes[0]]


def gru_states(inputs: Tensor, weight: Tensor, bias: Tensor, start: Tensor, packing: Packing) -> Tensor:
    """Run several GRUs side by side. `inputs` is (GRUs, positions, 3 * width), already through the input
    weights, and `start` is (GRUs, sequences, width). Gates lie in PyTorch's order."""
    with torch.autocast(inputs.device.type, enabled=False):  # The steps are too small to gain from it.
        return _Gru.apply(inputs, weight, bias, start[:, packing.order], packing)


class _Gru(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor, start: Tensor, packing: Packing
    ) -> Tensor:
        width = start.shape[-1]
        gates = bias[:, None].repeat(1, inputs.shape[1], 1)
        gates[..., : 2 * width] += inputs[..., : 2 * width]
        candidates = inputs[..., 2 * width :].to(
            gates.dtype, memory_format=torch.contiguous_format, copy=True
        )
        states = torch.empty_like(candidates)
        views = (gates, gates[..., : 2 * width], *gates.split(width, -1), candidates, states)
        state, transposed = start, weight.mT.contiguous()
        for size, every, both, reset, update, recalled, candidate, new in zip(
            packing.sizes, *(view.split(packing.sizes, 1) for view in views), strict=True
        ):
            state = state if size == state.shape[1] else state[:, :size]
            every.baddbmm_(state, transposed)
            both.sigmoid_()
            state = torch.lerp(candidate.addcmul_(reset, recalled).tanh_(), state, update, out=new)
        ctx.packing, ctx.product_type = packing, inputs.dtype
        ctx.save_for_backward(weight, start, gates, candidates, states)
        return states

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        weight, start, gates, candidates, states = ctx.saved_tensors
        sizes, (count, positions, width) = ctx.packing.sizes, states.shape
        reset, update, recalled = gates.split(width, -1)
        before = torch.cat([start, states.index_select(1, ctx.packing.previous)], 1)
        # A state's gradient reaches each gate through a factor that needs no later step.
        to_candidate = torch.ops.aten.tanh_backward(1 - update, candidates)
        at_gates = gates.new_empty(count, positions, 3, width)
        to_recalled = torch.mul(to_candidate, reset, out=at_gates[:, :, 2])
        torch.mul(to_recalled, (1 - reset).mul_(recalled), out=at_gates[:, :, 0])
        torch.mul(states - candidates, 1 - update, out=at_gates[:, :, 1])

        at_states, at_start = (
            gradients[0].clone(memory_format=torch.contiguous_format),
            torch.zeros_like(start),
        )
        joined = at_gates.flatten(2)
        own, spread, factors, flat, kept = (
            view.split(sizes, 1) for view in (at_states, at_states[:, :, None], at_gates, joined, update)
        )
        for step in reversed(range(len(sizes))):
            factors[step].mul_(spread[step])
            earlier = own[step - 1] if step else at_start
            earlier = earlier if earlier.shape[1] == sizes[step] else earlier[:, : sizes[step]]
            earlier.addcmul_(own[step], kept[step]).baddbmm_(flat[step], weight)
        at_inputs = joined.to(ctx.product_type)
        at_weight, at_bias = at_inputs.mT @ before.to(ctx.product_type), joined.sum(1)
        at_inputs[..., 2 * width :] = at_states.mul_(to_candidate)
        return at_inputs, at_weight, at_bias, at_start, None
