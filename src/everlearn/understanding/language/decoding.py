"""Continuing many prompts at once, with the key-value cache."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from everlearn.understanding.language.model import LanguageModel, Offsets, Tokens, add_offsets

Chooser: TypeAlias = Callable[[Tensor, Sequence[int]], Sequence[int]]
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
) -> list[list[int]]:
    """Each prompt's continuation, which ends with `stop` unless a limit came first."""
    written: list[list[int]] = [[] for _ in prompts]
    for active in _batches_by_length(prompts):
        reader = _CachedReader(model) if model.packs else _Rereader(model)
        hidden = reader.start([prompts[index] for index in active], offsets and offsets.of(active))
        while True:
            going = []
            for row, (index, token) in enumerate(zip(active, choose(hidden, active), strict=True)):
                written[index].append(token)
                if token != stop and len(written[index]) < min(max_new, max_total - len(prompts[index])):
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
    """Reads the prompts' common start once, then pads between it and the rest of each."""

    def __init__(self, model: LanguageModel) -> None:
        self._model = model
        self._cache: Any = None

    def start(self, prompts: Sequence[Tokens], offsets: Offsets | None) -> Tensor:
        device = self._model.device
        common = min(start for start, _ in offsets.spans) if offsets else min(map(len, prompts)) - 1
        heads = np.array([prompt[:common] for prompt in prompts]).reshape(len(prompts), common)
        common = int((heads == heads[0]).all(0).cumprod().sum())
        width = max(map(len, prompts))
        tokens = np.zeros((len(prompts), width), np.int64)
        real = np.zeros(tokens.shape, bool)
        paths = []
        for row, prompt in enumerate(prompts):
            columns = np.r_[:common, width - len(prompt) + common : width]
            tokens[row, columns], real[row, columns] = prompt, True
            paths.append(columns + row * width)
        embeddings = self._model.embed(torch.as_tensor(tokens, device=device))
        if offsets:
            embeddings = add_offsets(embeddings, paths, offsets)
        mask = torch.as_tensor(real, device=device)
        if common:
            self._mask = mask[:1, :common]
            self._read(embeddings[:1, :common])
            self._cache.reorder_cache(torch.zeros(len(prompts), dtype=torch.long, device=device))
        self._mask = mask
        return self._read(embeddings[:, common:])

    def extend(self, rows: Sequence[int], tokens: Sequence[int]) -> Tensor:
        device = self._model.device
        if len(rows) < len(self._mask):
            kept = torch.as_tensor(rows, device=device)
            self._cache.reorder_cache(kept)
            self._mask = self._mask[kept]
        self._mask = functional.pad(self._mask, (0, 1), value=True)
        return self._read(self._model.embed(torch.as_tensor(tokens, device=device)[:, None]))

    def _read(self, embeddings: Tensor) -> Tensor:
        positions = (self._mask.cumsum(1) - 1).clamp(min=0)[:, -embeddings.shape[1] :]
        output = self._model.causal.base_model(
            inputs_embeds=embeddings,
            attention_mask=self._mask,
            position_ids=positions,
            use_cache=True,
            **{self._model.cache_argument: self._cache},
        )
        self._cache = output[self._model.cache_argument]
        return output.last_hidden_state[:, -1]


class _Rereader:
    """For models that cannot be told their positions: reads each sequence anew for every token."""

    def __init__(self, model: LanguageModel) -> None:
        self._model = model

    def start(self, prompts: Sequence[Tokens], offsets: Offsets | None) -> Tensor:
        self._sequences, self._offsets = prompts, offsets
        states = self._model.read(prompts, offsets)
        return states.at(np.array([path[-1] for path in states.paths]))

    def extend(self, rows: Sequence[int], tokens: Sequence[int]) -> Tensor:
        sequences = [[*self._sequences[row], token] for row, token in zip(rows, tokens, strict=True)]
        return self.start(sequences, self._offsets and self._offsets.of(rows))
