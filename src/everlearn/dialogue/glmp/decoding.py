"""Greedy decoding: write a sketch, then copy a cell into each of its tags."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from everlearn.dialogue.glmp.batch import Batch
from everlearn.dialogue.glmp.memory import GLUED, Sample
from everlearn.dialogue.glmp.network import next_state, point, read
from everlearn.dialogue.glmp.settings import GlmpSettings
from everlearn.dialogue.glmp.vocabulary import EOS, SOS, Vocabulary
from everlearn.dialogue.glmp.weights import WORDS
from everlearn.training.loop import within_budget

_MOST_STEPS = 100
_CELLS_AT_ONCE = 8192


@dataclass(frozen=True)
class Decoder:
    """Replies to fixed samples, with whatever weights it is given."""

    samples: Sequence[Sample]
    vocabulary: Vocabulary
    sayable: Sequence[int]
    settings: GlmpSettings
    device: torch.device

    @cached_property
    def _batches(self) -> list[tuple[list[int], Batch]]:
        order = sorted(range(len(self.samples)), key=lambda number: len(self.samples[number].cells))
        groups = within_budget(order, lambda number: len(self.samples[number].cells), _CELLS_AT_ONCE)
        return [
            (group, Batch.of([self.vocabulary.encode(self.samples[n]) for n in group], self.device))
            for group in groups
        ]

    @torch.no_grad()
    def replies(self, weights: Mapping[str, Tensor]) -> list[str]:
        replies = [""] * len(self.samples)
        for numbers, batch in self._batches:
            memory = read(weights, batch)
            sketches, states = self._sketches(weights, memory.start)
            logits = point(memory, states)[0].cpu().numpy()
            for number, sketch, scores in zip(numbers, sketches, logits, strict=True):
                words = [self.vocabulary.words[word] for word in sketch[: [*sketch, EOS].index(EOS)]]
                replies[number] = self._filled(self.samples[number], words, scores) or self.settings.fallback
        return replies

    def _sketches(self, weights: Mapping[str, Tensor], state: Tensor) -> tuple[list[list[int]], Tensor]:
        sayable = torch.tensor([EOS, *self.sayable], device=self.device)
        outputs, going = weights[WORDS][sayable].T, torch.arange(len(state), device=self.device)
        sketches = going.new_full((len(state), _MOST_STEPS), EOS)
        states, words = state.new_zeros(len(state), _MOST_STEPS, state.shape[1]), torch.full_like(going, SOS)
        for step in range(_MOST_STEPS):
            state = next_state(weights, weights[WORDS][words], state)
            words = sayable[(state @ outputs).max(1).indices]
            sketches[going, step], states[going, step] = words, state
            going, words, state = (tensor[words != EOS] for tensor in (going, words, state))
            if not len(going):
                break
        return sketches.tolist(), states[:, : step + 1]

    def _filled(self, sample: Sample, words: list[str], logits: np.ndarray) -> str | None:
        """None if a tag has no cell to copy."""
        unused = np.ones(len(sample.cells) - 1, bool)
        for step, word in enumerate(words):
            if word in self.vocabulary.tags:
                glue, _, kind = word.partition("@")
                allowed = np.array([not sample.is_ordinary or kind in c.kinds for c in sample.cells[:-1]])
                if not allowed.any():
                    return None
                allowed = allowed & unused if (allowed & unused).any() else allowed
                cell = int(np.where(allowed, logits[step, : len(allowed)], -np.inf).argmax())
                unused[cell] = not self.settings.record_mask
                words[step] = (glue or " ") + sample.cells[cell].copy
            elif not word.startswith(GLUED):
                words[step] = " " + word
        return "".join(word.removeprefix(GLUED) for word in words).strip()
