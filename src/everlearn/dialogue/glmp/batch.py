"""Samples side by side as tensors, and how an epoch is cut into batches."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from everlearn.dialogue.glmp.recurrence import Packing
from everlearn.dialogue.glmp.vocabulary import SOS, UNK, Encoded

_BATCHES_SORTED_TOGETHER = 8


@dataclass(frozen=True)
class Batch:
    tokens: Tensor
    """Every cell's, end to end."""
    offsets: Tensor
    """Where each of the (samples * longest memory) cells starts in `tokens`. Padding cells are empty."""
    is_cell: Tensor
    history: Packing
    history_cells: Tensor
    """The cell of each position of the history."""
    reply: Packing
    targets: Tensor
    pointers: Tensor
    relevant: Tensor

    @classmethod
    def of(cls, samples: Sequence[Encoded], device: torch.device) -> Batch:
        def joined(name: str) -> Tensor:
            return torch.as_tensor(np.concatenate([getattr(s, name) for s in samples]), device=device).long()

        cells = np.array([len(sample.widths) for sample in samples])
        starts = np.array([sample.history_start for sample in samples])
        is_cell = torch.as_tensor(np.arange(cells.max()) < cells[:, None], device=device)
        widths = is_cell.long().masked_scatter_(is_cell, joined("widths")).flatten()
        history = Packing.of(cells - starts - 1, device)
        reply = Packing.of(np.array([len(sample.targets) for sample in samples]), device)
        first_words = torch.as_tensor(starts + np.arange(len(samples)) * cells.max(), device=device)
        return cls(
            tokens=joined("tokens"),
            offsets=widths.cumsum(0) - widths,
            is_cell=is_cell,
            history=history,
            history_cells=first_words[history.rows] + history.steps,
            reply=reply,
            targets=joined("targets")[reply.flat],
            pointers=joined("pointers")[reply.flat],
            relevant=joined("relevant").float(),
        )

    def __len__(self) -> int:
        return len(self.is_cell)

    def forced_inputs(self) -> Tensor:
        return torch.cat([self.targets.new_full((len(self),), SOS), self.targets[self.reply.previous]])

    def with_word_dropout(self, rate: float) -> Batch:
        heads = self.offsets[self.is_cell.flatten()]
        dropped = heads[torch.rand(len(heads), device=heads.device) < rate]
        return replace(self, tokens=self.tokens.index_fill(0, dropped, UNK))

    def within(self, words: int) -> Batch:
        """As a network that knows only the first `words` ids reads it."""
        return replace(self, tokens=known_ids(self.tokens, words))


def known_ids(ids: Tensor, words: int) -> Tensor:
    return ids.masked_fill(ids >= words, UNK)


def epoch(samples: Sequence[Encoded], size: int) -> list[list[Encoded]]:
    """Shuffled batches, each of memories of like length so that little of it is padding."""
    batches = []
    for pool in torch.randperm(len(samples)).split(size * _BATCHES_SORTED_TOGETHER):
        ordered = sorted((samples[number] for number in pool.tolist()), key=lambda sample: len(sample.widths))
        batches += [ordered[start : start + size] for start in range(0, len(ordered), size)]
    return [batches[number] for number in torch.randperm(len(batches)).tolist()]
