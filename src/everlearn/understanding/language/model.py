"""Any Hugging Face causal model, read through packed batches."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor, nn

from everlearn.errors import ModelError, import_extra
from everlearn.pretrained import Pretrained
from everlearn.training.hardware import sent
from everlearn.training.networks import load_pretrained
from everlearn.understanding.language.packing import pack

Tokens = Sequence[int]


@dataclass(frozen=True)
class Offsets:
    """For each sequence, a vector to add to the input embeddings of a span of its tokens."""

    vectors: Tensor
    spans: Sequence[tuple[int, int]]

    def of(self, sequences: Sequence[int]) -> Offsets:
        return Offsets(self.vectors[list(sequences)], [self.spans[index] for index in sequences])


@dataclass(frozen=True)
class States:
    """Final hidden states: `hidden[paths[i][k]]` is that of token k of sequence i."""

    hidden: Tensor
    paths: list[np.ndarray]

    def at(self, nodes: np.ndarray) -> Tensor:
        return self.hidden.index_select(0, sent(nodes, self.hidden.device))

    def at_ends(self) -> Tensor:
        """That of each sequence's last token."""
        return self.at(np.array([path[-1] for path in self.paths]))


class SoftTokens(nn.Module):
    """Learned inputs that are no word, and that the model never writes. Their ids are -1, -2 and so on."""

    vectors: nn.Parameter | None

    def __init__(self) -> None:
        super().__init__()
        self.register_parameter("vectors", None)

    def add(self, vectors: Tensor) -> list[int]:
        old = [] if self.vectors is None else [self.vectors]
        self.vectors = nn.Parameter(torch.cat([*old, vectors]).detach())
        return [-1 - row for row in range(len(self.vectors) - len(vectors), len(self.vectors))]


class LanguageModel(nn.Module):
    def __init__(self, causal: Any) -> None:
        super().__init__()
        self.causal = causal.eval()
        self.soft = SoftTokens()
        _fuse_gelu(causal)
        arguments = inspect.signature(causal.base_model.forward).parameters
        # Transformers is renaming this argument during its version 5.
        self.cache_argument = "cache" if "cache" in arguments else "past_key_values"
        self.packs = "position_ids" in arguments and self._reads_trees()

    @property
    def head(self) -> nn.Linear:
        return self.causal.get_output_embeddings()

    @property
    def device(self) -> torch.device:
        return self.head.weight.device

    def embed(self, tokens: Tensor) -> Tensor:
        words = self.causal.get_input_embeddings()(tokens.clamp(min=0))
        if self.soft.vectors is None:
            return words
        soft = nn.functional.embedding((-1 - tokens).clamp(min=0), self.soft.vectors)
        return soft.where(tokens[..., None] < 0, words)

    def soft_copies(self, tokens: Tokens) -> list[int]:
        """New soft tokens that start as these words."""
        return self.soft.add(self.embed(sent(tokens, self.device)))

    def read(self, sequences: Sequence[Tokens], offsets: Offsets | None = None, cache: Any = None) -> States:
        """A `cache` is filled with the keys and values of the nodes, laid out as the states are."""
        return self._read(sequences, offsets, self.packs, cache)

    def _read(
        self, sequences: Sequence[Tokens], offsets: Offsets | None, as_trees: bool, cache: Any = None
    ) -> States:
        shareable = [start for start, _ in offsets.spans] if offsets else [len(s) for s in sequences]
        packing = pack(sequences, shareable, one_per_row=not as_trees)
        embeddings = self.embed(sent(packing.tokens, self.device))
        if offsets:
            embeddings = _add_offsets(embeddings, packing.paths, offsets)
        layout = {}
        if as_trees:
            visible = sent(packing.visibility(), self.device)
            layout["attention_mask"] = torch.where(visible, 0.0, -torch.inf).to(embeddings.dtype)
            layout["position_ids"] = sent(packing.positions, self.device)
            layout[self.cache_argument] = cache
        output = self.causal.base_model(inputs_embeds=embeddings, use_cache=cache is not None, **layout)
        return States(output.last_hidden_state.flatten(0, 1), packing.paths)

    @torch.no_grad()
    def _reads_trees(self) -> bool:
        """Recurrent models and those with position biases cannot; they get a row for each sequence."""
        probe = [[1, 2, 3, 4], [1, 2, 5, 6], [7, 8]]
        plain = self._read(probe, None, as_trees=False)
        try:
            packed = self._read(probe, None, as_trees=True)
        except RuntimeError, ValueError, IndexError:
            return False
        expected, found = (states.at(np.concatenate(states.paths)) for states in (plain, packed))
        return torch.allclose(expected, found, rtol=1e-3, atol=1e-3)


def _add_offsets(embeddings: Tensor, paths: Sequence[np.ndarray], offsets: Offsets) -> Tensor:
    spans = [path[start:end] for path, (start, end) in zip(paths, offsets.spans, strict=True)]
    owners = np.repeat(np.arange(len(spans)), [len(span) for span in spans])
    nodes, rows = (sent(a, embeddings.device) for a in (np.concatenate(spans), owners))
    vectors = offsets.vectors.index_select(0, rows).to(embeddings.dtype)
    return embeddings.flatten(0, 1).index_add(0, nodes, vectors).view_as(embeddings)


def load_language_model(
    model: Pretrained, *, lora_rank: int, train_embeddings: bool
) -> tuple[LanguageModel, Any]:
    """The model, with gradients on for the weights to learn, and its tokenizer."""
    causal, tokenizer, missing = load_pretrained(
        model, transformers.AutoModelForCausalLM, "a causal language model", "distilbert/distilgpt2"
    )
    if missing or tokenizer.eos_token_id is None or _is_encoder(causal.config):
        raise ModelError(f"{model.id} is not a causal language model. Try distilbert/distilgpt2.")
    if lora_rank:
        peft = import_extra("peft", "papers")
        transposed = any(isinstance(layer, transformers.Conv1D) for layer in causal.modules())
        config = peft.LoraConfig(
            r=lora_rank, lora_alpha=2 * lora_rank, target_modules="all-linear", fan_in_fan_out=transposed
        )
        peft.inject_adapter_in_model(config, causal)
    for table in (causal.get_input_embeddings(), causal.get_output_embeddings()):
        table.requires_grad_(train_embeddings)
    return LanguageModel(causal), tokenizer


def _is_encoder(config: Any) -> bool:
    return type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING and not getattr(
        config, "is_decoder", False
    )


def _fuse_gelu(model: nn.Module) -> None:
    """GPT-2 spells its activation in eight operations; PyTorch has the same function as one."""
    for parent in list(model.modules()):
        for name, child in parent.named_children():
            if isinstance(child, transformers.activations.NewGELUActivation):
                setattr(parent, name, nn.GELU(approximate="tanh"))
