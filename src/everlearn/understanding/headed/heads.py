"""One skill's outputs: its intents from the mean state, and BIO tags from each word's first token."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import torch
from tokenizers import Encoding
from torch import Tensor, nn
from torch.nn import functional

from everlearn.examples import Example, Slot
from everlearn.understanding import REFUSAL
from everlearn.words import word_spans

_NO_TARGET = -100


@dataclass(frozen=True)
class Reading:
    """A text's tokens, and for each word that was read its span and its first token."""

    tokens: list[int]
    words: list[tuple[int, int, int]]
    is_cut: bool

    @classmethod
    def of(cls, text: str, encoding: Encoding) -> Reading:
        words = ((start, end, encoding.char_to_token(start)) for start, end in word_spans(text))
        # Words that share a token, as "7" and "pm" may, share its tag and count as one.
        merged: dict[int, tuple[int, int, int]] = {}
        for start, end, token in words:
            if token is not None:
                merged[token] = (merged[token][0] if token in merged else start, end, token)
        return cls(encoding.ids, list(merged.values()), bool(encoding.overflowing))


class Heads(nn.Module):
    """A forgotten name becomes None and keeps its place. So does a forgotten skill."""

    def __init__(self, skill: str | None, width: int, vocabulary: int) -> None:
        super().__init__()
        self.skill = skill
        self.names: dict[str, list[str | None]] = {"intent": [], "slot": []}
        # The last column is the bias. Tag 0 is outside, and each slot has one to begin and one to go on.
        self.intent_rows = nn.Parameter(torch.zeros(0, width + 1))
        self.tag_rows = nn.Parameter(torch.zeros(1, width + 1))
        self.token_counts = torch.zeros(vocabulary)

    def add_names(self, intents: Iterable[str | None], slots: Iterable[str | None]) -> None:
        for kind, names in (("intent", intents), ("slot", slots)):
            for name in names:
                if name is None or name not in self.names[kind]:
                    self.names[kind].append(name)
        self.intent_rows = _grown(self.intent_rows, len(self.names["intent"]))
        self.tag_rows = _grown(self.tag_rows, 1 + 2 * len(self.names["slot"]))

    def known(self, kind: str) -> list[bool]:
        return [name is not None for name in self.names[kind]]

    def intent_logits(self, pooled: Tensor) -> Tensor:
        return _logits(pooled, self.intent_rows, self.known("intent"))

    def tag_logits(self, hidden: Tensor) -> Tensor:
        return _logits(
            hidden, self.tag_rows, [True, *(is_known for is_known in self.known("slot") for _ in "BI")]
        )

    def loss(self, hidden: Tensor, pooled: Tensor, rows: Sequence[tuple[Example, Reading]]) -> Tensor:
        """Summed over rows. A row's tags count by their mean."""
        intents = [
            self.names["intent"].index(row.intent or REFUSAL) if row.gives_intent else _NO_TARGET
            for row, _ in rows
        ]
        tags = torch.tensor([self._tags(*row, hidden.shape[1]) for row in rows], device=hidden.device)
        tagging = functional.cross_entropy(self.tag_logits(hidden).transpose(1, 2), tags, reduction="none")
        loss = (tagging.sum(1) / (tags != _NO_TARGET).sum(1).clamp(min=1)).sum()
        if any(self.known("intent")):
            targets = torch.tensor(intents, device=hidden.device)
            loss = loss + functional.cross_entropy(self.intent_logits(pooled), targets, reduction="sum")
        return loss

    def _tags(self, example: Example, reading: Reading, length: int) -> list[int]:
        """Of slots that overlap, the first has the word."""
        tags, last = [_NO_TARGET] * length, None
        for start, end, token in reading.words if example.slots is not None else ():
            slot = next((slot for slot in example.slots or () if slot.start < end and start < slot.end), None)
            tags[token] = 0 if slot is None else 1 + 2 * self.names["slot"].index(slot.name) + (slot is last)
            last = slot
        return tags

    def slots(self, tags: Sequence[int], reading: Reading) -> list[Slot]:
        found: list[Slot] = []
        last = None
        for start, end, token in reading.words:
            number, goes_on = divmod(tags[token] - 1, 2)
            name = self.names["slot"][number] if tags[token] else None
            if name is not None:
                first = found.pop().start if goes_on and name == last else start
                found.append(Slot(name, first, end))
            last = name
        return found


def _grown(rows: Tensor, count: int) -> nn.Parameter:
    return nn.Parameter(functional.pad(rows.detach(), (0, 0, 0, count - len(rows))))


def _logits(hidden: Tensor, rows: Tensor, is_known: Sequence[bool]) -> Tensor:
    logits = functional.linear(hidden, rows[:, :-1], rows[:, -1]).float()
    return logits.where(torch.tensor(is_known, dtype=torch.bool, device=logits.device), -torch.inf)
