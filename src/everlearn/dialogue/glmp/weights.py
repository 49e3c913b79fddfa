"""GLMP's weights, as a plain mapping, so that a method can grow, mask, perturb or copy them."""

from collections.abc import Mapping

import torch
from torch import Tensor

from everlearn.dialogue.glmp.vocabulary import PAD

type Weights = dict[str, Tensor]

WORDS = "words"
"""E, shared by the context GRU, the decoder's input and the output layer."""
_WORD_RANGE = 0.5
_MEMORY_DEVIATION = 0.1


def memory_names(weights: Mapping[str, Tensor]) -> list[str]:
    return sorted(
        (name for name in weights if name.startswith("memory.")), key=lambda name: (len(name), name)
    )


def table_names(weights: Mapping[str, Tensor]) -> list[str]:
    return [WORDS, *memory_names(weights)]


def initial_variance(table: str) -> float:
    return _WORD_RANGE**2 / 3 if table == WORDS else _MEMORY_DEVIATION**2


def new_weights(words: int, width: int, hops: int) -> Weights:
    def uniform(bound: float, *shape: int) -> Tensor:
        return torch.empty(shape).uniform_(-bound, bound)

    weights = {WORDS: uniform(_WORD_RANGE, words, width)}
    for hop in range(hops + 1):
        weights[f"memory.{hop}"] = _MEMORY_DEVIATION * torch.randn(words, width)
    for gru, directions in (("context", 2), ("decoder", 1)):
        for side in ("input", "state"):
            weights[f"{gru}.{side}.weight"] = uniform(width**-0.5, directions, 3 * width, width)
            weights[f"{gru}.{side}.bias"] = uniform(width**-0.5, directions, 3 * width)
    for layer in ("context.merge", "decoder.start"):  # W and P.
        weights[f"{layer}.weight"] = uniform((2 * width) ** -0.5, width, 2 * width)
        weights[f"{layer}.bias"] = uniform((2 * width) ** -0.5, width)
    clear_padding(weights)
    return weights


def clear_padding(weights: Mapping[str, Tensor]) -> None:
    for name in table_names(weights):
        weights[name].detach()[PAD] = 0


def laid_over(old: Mapping[str, Tensor], new: Mapping[str, Tensor], old_width: int, width: int) -> Weights:
    """Write old entries into larger tensors. Each gate's block and each half of a joined input grows by
    itself, so no entry changes its meaning."""
    for name, tensor in old.items():
        is_table = name == WORDS or name.startswith("memory.")
        source, target = tensor.detach(), new[name]
        for axis in reversed(range(tensor.ndim)):
            counts_words_or_directions = axis == 0 and (is_table or ".input." in name or ".state." in name)
            if not counts_words_or_directions:
                source = source.unflatten(axis, (-1, old_width))
                target = target.unflatten(axis, (-1, width))
        target[tuple(slice(size) for size in source.shape)] = source
    return dict(new)


def copied(weights: Mapping[str, Tensor]) -> Weights:
    return {name: tensor.detach().clone() for name, tensor in weights.items()}
