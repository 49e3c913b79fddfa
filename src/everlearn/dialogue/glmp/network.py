"""GLMP's forward pass and loss. Padding is masked everywhere, so a sample's batch does not matter."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor
from torch.nn import functional

from everlearn.dialogue.glmp.batch import Batch
from everlearn.dialogue.glmp.memory import HISTORY_CELL_WIDTH
from everlearn.dialogue.glmp.recurrence import Packing, gru_states
from everlearn.dialogue.glmp.vocabulary import SOS
from everlearn.dialogue.glmp.weights import WORDS, memory_names

_DRAW_SIZE = 1_000_003


class Dropout:
    """Each mask is a random window on one long draw, as drawing anew costs more than the rest of a step."""

    def __init__(self, rate: float) -> None:
        self._rate = rate
        self._draws: dict[torch.dtype, Tensor] = {}

    def mask(self, like: Tensor) -> Tensor:
        size = like.numel()
        if len(self._draws.get(like.dtype, ())) < size + _DRAW_SIZE:
            period = (torch.rand(_DRAW_SIZE, device=like.device) >= self._rate) / (1 - self._rate)
            self._draws[like.dtype] = period.to(like.dtype).repeat(2 + size // _DRAW_SIZE)
        start = int(torch.randint(_DRAW_SIZE, ()))
        return self._draws[like.dtype][start : start + size].view(like.shape)

    def __call__(self, values: Tensor) -> Tensor:
        return values * self.mask(values) if self._rate else values


NO_DROPOUT = Dropout(0.0)


@dataclass(frozen=True)
class Memory:
    """A batch, read."""

    cells: Sequence[Tensor]
    """(samples, cells, width) for each table, after dropout."""
    padding: Tensor
    """Minus infinity at padding cells, and 0 elsewhere."""
    global_logits: Tensor
    summary: Tensor
    """The history's and the memory's encodings, joined."""
    start: Tensor
    """The decoder's first state."""


@dataclass(frozen=True)
class Output:
    """Tensors of positions follow the batch's `reply` packing."""

    memory: Memory
    inputs: Tensor
    sketch_logits: Tensor
    pointer_logits: Tensor
    last_query: Tensor | None
    """What the local pointer has read after its last hop, if it was asked for."""


def read(weights: Mapping[str, Tensor], batch: Batch, dropout: Dropout = NO_DROPOUT) -> Memory:
    history = batch.history
    places = batch.offsets[batch.history_cells, None] + torch.arange(
        HISTORY_CELL_WIDTH, device=batch.tokens.device
    )
    words = dropout(functional.embedding_bag(batch.tokens[places], weights[WORDS], mode="sum"))
    both_ways = torch.stack([words, words.index_select(0, history.mirrored)])
    forward, backward = _gru(
        weights, "context", both_ways, words.new_zeros(2, len(batch), words.shape[1]), history
    )
    backward_in_order = backward.index_select(0, history.mirrored)
    contexts = _linear(weights, "context.merge", torch.cat([forward, backward_in_order], 1))
    summary = _linear(weights, "context.merge", torch.cat([forward[history.last], backward[history.last]], 1))

    clean = []
    for name in memory_names(weights):
        bags = functional.embedding_bag(batch.tokens, weights[name], batch.offsets, mode="sum")
        written = bags.to(contexts.dtype).index_add_(0, batch.history_cells, contexts)
        clean.append(written.view(*batch.is_cell.shape, -1))
    cells = [*map(dropout, clean[:-1]), clean[-1]]
    padding = words.new_zeros(batch.is_cell.shape).masked_fill_(~batch.is_cell, -torch.inf)[:, None]

    query = summary[:, None]
    for keys, values in zip(cells, clean[1:], strict=False):
        scores = query @ keys.mT
        query = query + (scores + padding).softmax(-1) @ values
    joined = torch.cat([summary, query[:, 0]], 1)
    start = _linear(weights, "decoder.start", joined).relu()
    return Memory(cells, padding, scores[:, 0].float(), joined.float(), start.float())


def point(memory: Memory, queries: Tensor, *, with_last_query: bool = False) -> tuple[Tensor, Tensor | None]:
    """The local pointer's logits for (samples, steps, width) decoder states. The gate scales scores and
    attention, which equals scaling the cells and costs far less."""
    gate = memory.global_logits.sigmoid()[:, None]
    for hop, (keys, values) in enumerate(pairwise(memory.cells), start=2):
        logits = torch.addcmul(memory.padding, queries @ keys.mT, gate)
        if with_last_query or hop < len(memory.cells):
            queries = torch.baddbmm(queries, logits.softmax(-1) * gate, values)
    return logits, queries if with_last_query else None


def run(
    weights: Mapping[str, Tensor],
    batch: Batch,
    inputs: Tensor | None,
    dropout: Dropout = NO_DROPOUT,
    *,
    with_last_query: bool = False,
) -> Output:
    """With no `inputs`, the decoder is fed its own guesses. It never reads the memory, so all its states
    come first, and then every position is scored at once."""
    memory, reply = read(weights, batch, dropout), batch.reply
    mask = dropout.mask(memory.start.new_empty(len(batch.targets), memory.start.shape[1]))
    if inputs is None:
        inputs = _own_guesses(weights, memory.start[reply.order], mask.split(reply.sizes))
    embedded = functional.embedding(inputs, weights[WORDS]) * mask
    (states,) = _gru(weights, "decoder", embedded[None], memory.start[None], reply)
    places = reply.rows * len(reply.sizes) + reply.steps
    padded = states.new_zeros(len(batch) * len(reply.sizes), states.shape[1]).index_copy_(0, places, states)
    logits, last = point(memory, padded.unflatten(0, (len(batch), -1)), with_last_query=with_last_query)
    return Output(
        memory,
        inputs,
        sketch_logits=(states @ weights[WORDS].T).float(),
        pointer_logits=logits.flatten(0, 1).index_select(0, places),
        last_query=None if last is None else last.flatten(0, 1).index_select(0, places).float(),
    )


def glmp_loss(output: Output, batch: Batch) -> Tensor:
    global_logits = output.memory.global_logits[batch.is_cell]
    return (
        functional.binary_cross_entropy_with_logits(global_logits, batch.relevant)
        + functional.cross_entropy(output.sketch_logits, batch.targets)
        + functional.cross_entropy(output.pointer_logits, batch.pointers)
    )


def next_state(weights: Mapping[str, Tensor], embedded: Tensor, state: Tensor) -> Tensor:
    names = ("input.weight", "state.weight", "input.bias", "state.bias")
    with torch.autocast(state.device.type, enabled=False):
        return torch.gru_cell(embedded, state, *(weights[f"decoder.{name}"][0] for name in names))


@torch.no_grad()
def _own_guesses(weights: Mapping[str, Tensor], state: Tensor, masks: Sequence[Tensor]) -> Tensor:
    inputs = [torch.full((len(state),), SOS, device=state.device)]
    for mask, following in pairwise(masks):
        going = len(following)
        state = next_state(weights, weights[WORDS][inputs[-1][:going]] * mask[:going], state[:going])
        inputs.append(functional.linear(state, weights[WORDS]).max(1).indices)
    return torch.cat(inputs)


def _gru(weights: Mapping[str, Tensor], name: str, inputs: Tensor, start: Tensor, packing: Packing) -> Tensor:
    projected = torch.baddbmm(
        weights[f"{name}.input.bias"][:, None], inputs, weights[f"{name}.input.weight"].mT
    )
    return gru_states(
        projected, weights[f"{name}.state.weight"], weights[f"{name}.state.bias"], start, packing
    )


def _linear(weights: Mapping[str, Tensor], name: str, inputs: Tensor) -> Tensor:
    return functional.linear(inputs, weights[f"{name}.weight"], weights[f"{name}.bias"])
