"""Continuing many prompts at once, with the key-value cache."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from transformers import DynamicCache

from everlearn.training.hardware import sent
from everlearn.understanding.language.model import LanguageModel, Offsets, Tokens

type Chooser = Callable[[Tensor, Sequence[int]], Sequence[int]]
"""Picks the next tokens from the hidden states of the unfinished prompts, given which those are."""

_BATCH = 128


def greedy(model: LanguageModel) -> Chooser:
    logits = _output_layer(model)
    return lambda hidden, _: logits(hidden).argmax(-1).tolist()


def top_k(model: LanguageModel, k: int, temperature: float) -> Chooser:
    logits = _output_layer(model)

    def choose(hidden: Tensor, _: Sequence[int]) -> list[int]:
        best, tokens = logits(hidden).topk(min(k, model.head.out_features))
        drawn = torch.multinomial((best.float() / temperature).softmax(-1), 1)
        return tokens.gather(1, drawn)[:, 0].tolist()

    return choose


def _output_layer(model: LanguageModel) -> Callable[[Tensor], Tensor]:
    weight, device = model.head.weight, model.device.type
    if torch.is_autocast_enabled(device):  # Autocast would convert a frozen table again for every token.
        weight = weight.to(torch.get_autocast_dtype(device))
    return lambda hidden: functional.linear(hidden, weight, model.head.bias)


def continue_prompts(
    model: LanguageModel,
    prompts: Sequence[Tokens],
    choose: Chooser,
    *,
    stop: int,
    max_new: int,
    max_total: int,
    offsets: Offsets | None = None,
    is_promising: Callable[[Tokens], bool] = lambda written: True,
) -> list[list[int]]:
    """Each prompt's continuation, which ends with `stop` unless it was given up or a limit came first."""
    written: list[list[int]] = [[] for _ in prompts]
    for active in _batches_by_length(prompts):
        reader = _CachedReader(model) if model.packs else _Rereader(model)
        hidden = reader.start([prompts[index] for index in active], offsets and offsets.of(active))
        while True:
            going = []
            for row, (index, token) in enumerate(zip(active, choose(hidden, active), strict=True)):
                written[index].append(token)
                limit = min(max_new, max_total - len(prompts[index]))
                if token != stop and len(written[index]) < limit and is_promising(written[index]):
                    going.append(row)
            if not going:
                break
            active = [active[row] for row in going]
            hidden = reader.extend(going, [written[index][-1] for index in active])
    return written


def _batches_by_length(prompts: Sequence[Tokens]) -> Iterator[list[int]]:
    order = sorted(range(len(prompts)), key=lambda index: len(prompts[index]))
    return (order[start : start + _BATCH] for start in range(0, len(order), _BATCH))


class _CachedReader:
    """Reads the prompts as prefix trees, and deals their keys and values out to a padded row for each."""

    def __init__(self, model: LanguageModel) -> None:
        self._model = model
        self._cache = DynamicCache()

    def start(self, prompts: Sequence[Tokens], offsets: Offsets | None) -> Tensor:
        packed = DynamicCache()
        states = self._model.read(prompts, offsets, packed)
        width = max(map(len, prompts))
        padded = [np.pad(path, (width - len(path), 0), constant_values=-1) for path in states.paths]
        nodes = sent(np.array(padded), self._model.device)

        def dealt(by_row_and_head: Tensor) -> Tensor:
            return by_row_and_head.transpose(1, 2).flatten(0, 1)[nodes].transpose(1, 2)

        for layer, (keys, values, *_) in enumerate(packed):
            self._cache.update(dealt(keys), dealt(values), layer)
        self._mask = nodes >= 0
        return states.at_ends()

    def extend(self, rows: Sequence[int], tokens: Sequence[int]) -> Tensor:
        model = self._model
        if len(rows) < len(self._mask):
            kept = sent(rows, model.device)
            self._cache.batch_select_indices(kept)
            self._mask = self._mask[kept]
        positions = self._mask.sum(1, keepdim=True)
        self._mask = functional.pad(self._mask, (0, 1), value=True)
        output = model.causal.base_model(
            inputs_embeds=model.embed(sent(tokens, model.device)[:, None]),
            attention_mask=self._mask,
            position_ids=positions,
            use_cache=True,
            **{model.cache_argument: self._cache},
        )
        return output.last_hidden_state[:, -1]


class _Rereader:
    """For models that cannot be told their positions: reads each sequence anew for every token."""

    def __init__(self, model: LanguageModel) -> None:
        self._model = model

    def start(self, prompts: Sequence[Tokens], offsets: Offsets | None) -> Tensor:
        self._sequences, self._offsets = prompts, offsets
        return self._model.read(prompts, offsets).at_ends()

    def extend(self, rows: Sequence[int], tokens: Sequence[int]) -> Tensor:
        sequences = [[*self._sequences[row], token] for row, token in zip(rows, tokens, strict=True)]
        return self.start(sequences, self._offsets and self._offsets.of(rows))
