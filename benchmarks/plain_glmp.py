"""GLMP's loss written plainly: padded tensors, PyTorch's own GRUs, and one decoder step at a time.

It is what the speed is measured against, and what the tests compare the loss and gradients with.
"""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence

from everlearn.dialogue.glmp.vocabulary import PAD, SOS, UNK, Encoded
from everlearn.dialogue.glmp.weights import WORDS, memory_names


def padded_cells(sample: Encoded, width: int) -> Tensor:
    """Made once for each sample, so that the timing is of the network alone."""
    cells = torch.full((len(sample.widths), width), PAD)
    cells[torch.arange(width) < torch.tensor(sample.widths)[:, None]] = torch.tensor(sample.tokens).long()
    return cells


class PlainGlmp(nn.Module):
    def __init__(self, weights: Mapping[str, Tensor], dropout: float, word_dropout: float) -> None:
        super().__init__()
        width = weights[WORDS].shape[1]

        def table(name: str) -> nn.Embedding:
            return nn.Embedding.from_pretrained(weights[name].clone(), freeze=False, padding_idx=PAD)

        self.words, self.tables = table(WORDS), nn.ModuleList(map(table, memory_names(weights)))
        self.context, self.decoder = nn.GRU(width, width, bidirectional=True), nn.GRU(width, width)
        self.merge, self.start = nn.Linear(2 * width, width), nn.Linear(2 * width, width)
        self.dropout, self.word_dropout = nn.Dropout(dropout), word_dropout
        for name, parameters in self.by_name().items():
            for parameter, values in zip(parameters, weights[name].chunk(len(parameters)), strict=True):
                parameter.data.copy_(values.view_as(parameter))

    def by_name(self) -> dict[str, list[Tensor]]:
        """The parameters that make up each of everlearn's weights."""
        named = {WORDS: [self.words.weight]} | {f"memory.{k}": [t.weight] for k, t in enumerate(self.tables)}
        for kind in ("weight", "bias"):
            named[f"context.merge.{kind}"] = [getattr(self.merge, kind)]
            named[f"decoder.start.{kind}"] = [getattr(self.start, kind)]
            for side, letters in (("input", "ih"), ("state", "hh")):
                own = f"{kind}_{letters}_l0"
                named[f"context.{side}.{kind}"] = [
                    getattr(self.context, own + end) for end in ("", "_reverse")
                ]
                named[f"decoder.{side}.{kind}"] = [getattr(self.decoder, own)]
        return named

    def forward(self, samples: Sequence[Encoded], cells: Sequence[Tensor], *, forced: bool) -> Tensor:
        memory = pad_sequence(list(cells), batch_first=True, padding_value=PAD)
        is_cell = memory[..., 0] != PAD
        memory[..., 0][is_cell & (torch.rand(is_cell.shape) < self.word_dropout)] = UNK
        spans = [slice(sample.history_start, len(sample.widths) - 1) for sample in samples]
        lengths = [span.stop - span.start for span in spans]
        history = pad_sequence(
            [row[span] for row, span in zip(memory, spans, strict=True)], padding_value=PAD
        )
        packed = pack_padded_sequence(self.dropout(self.words(history).sum(2)), lengths, enforce_sorted=False)
        outputs, final = self.context(packed)
        contexts = self.merge(pad_packed_sequence(outputs, batch_first=True)[0])
        summary = self.merge(torch.cat(list(final), 1))
        rows = zip(contexts, spans, lengths, strict=True)
        written = torch.stack(
            [
                functional.pad(row[:n], (0, 0, span.start, memory.shape[1] - span.stop))
                for row, span, n in rows
            ]
        )

        def attend(query: Tensor, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
            scores = (keys * query[:, None]).sum(2).masked_fill(~is_cell, -torch.inf)
            return scores, query + (scores.softmax(1)[..., None] * values).sum(1)

        clean = [table(memory).sum(2) + written for table in self.tables]
        dropped, hops = [*map(self.dropout, clean[:-1]), clean[-1]], range(len(clean) - 1)
        query = summary
        for hop in hops:
            scores, query = attend(query, dropped[hop], clean[hop + 1])
        relevant = torch.cat([torch.tensor(sample.relevant) for sample in samples]).float()
        global_loss = functional.binary_cross_entropy_with_logits(scores[is_cell], relevant)

        gated = [table * scores.sigmoid()[..., None] for table in dropped]
        targets, pointers = (
            pad_sequence(
                [torch.tensor(getattr(sample, name)).long() for sample in samples], padding_value=-100
            )
            for name in ("targets", "pointers")
        )
        state, word = (
            self.start(torch.cat([summary, query], 1)).relu()[None],
            torch.full((len(samples),), SOS),
        )
        total = torch.zeros(())
        for target, pointer in zip(targets, pointers, strict=True):
            _, state = self.decoder(self.dropout(self.words(word))[None], state)
            logits, query = state[0] @ self.words.weight.T, state[0]
            for hop in hops:
                scores, query = attend(query, gated[hop], gated[hop + 1])
            total = total + functional.cross_entropy(logits, target, reduction="sum")
            total = total + functional.cross_entropy(scores, pointer, reduction="sum")
            word = target.clamp(min=0) if forced else logits.argmax(1)
        return global_loss + total / (targets >= 0).sum()
