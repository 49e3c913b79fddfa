"""Lessons and parses with a frozen encoder. A subclass says what goes into each layer."""

import logging
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import count, groupby
from typing import Any, ClassVar

import torch
import transformers
from torch import Tensor, nn

from everlearn.catalog import Edit
from everlearn.errors import ModelError
from everlearn.examples import Example, Guess, Parse, Slot
from everlearn.method import Material, State
from everlearn.pretrained import Pretrained
from everlearn.training.hardware import Hardware, seeded
from everlearn.training.loop import Step, passes, shuffled_batches, train
from everlearn.training.networks import (
    as_arrays,
    learned_weights,
    load_pretrained,
    load_weights,
    padded,
    plug_in,
)
from everlearn.understanding import REFUSAL, Understander, cut_warning, parse_from
from everlearn.understanding.headed.gates import GatedUnits, Turn, annealed_sharpness, share_taken
from everlearn.understanding.headed.heads import Heads, Reading
from everlearn.understanding.headed.settings import GateSettings
from everlearn.vectors import word_fits

logger = logging.getLogger(__name__)

_MAX_TOKENS = 128
_TOKENS_IN_A_PASS = 2048
_TEXTS_AT_ONCE = 32


class Headed(Understander):
    """Stores its plug-ins, its heads, and how often each skill's texts held each token."""

    settings_type: ClassVar[type[GateSettings]] = GateSettings
    default_model = "google-bert/bert-base-uncased"

    def __init__(self, model: Pretrained | None, settings: Any) -> None:
        assert model is not None
        self.settings, self.hardware = settings, Hardware.choose(settings.precision)
        example = "distilbert/distilbert-base-uncased"
        self.encoder, tokenizer, _ = load_pretrained(model, transformers.AutoModel, "an encoder", example)
        if type(self.encoder.config) not in transformers.MODEL_FOR_MASKED_LM_MAPPING:
            raise ModelError(f"{model.id} is not an encoder like BERT. Try {example}.")
        self.encoder.requires_grad_(False).to(self.hardware.device)
        self._tokenizer = tokenizer.backend_tokenizer
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MAX_TOKENS)
        self._tokenizer.encode_special_tokens = True
        depth = plug_in(self.encoder, lambda layer, hidden: self.plugins[layer](hidden, self._turn))
        with seeded(0):
            self.plugins: Any = nn.ModuleList(
                self.plugin(self.encoder.config.hidden_size) for _ in range(depth)
            )
        self.heads: Any = nn.ModuleList()
        self.network = nn.ModuleDict({"plugins": self.plugins, "heads": self.heads}).to(self.hardware.device)

    @abstractmethod
    def plugin(self, width: int) -> nn.Module:
        """What follows each layer. It is called with the states and a `Turn`, and has `add_skill`."""

    def _add_skill(self, skill: str | None) -> Heads:
        for plugin in self.plugins:
            plugin.add_skill()
        self.heads.append(Heads(skill, self.encoder.config.hidden_size, self.encoder.config.vocab_size))
        self.network.to(self.hardware.device)
        return self.heads[-1]

    def _read(self, texts: Sequence[str], warn: Callable[[str], None]) -> list[Reading]:
        readings = list(map(Reading.of, texts, self._tokenizer.encode_batch(list(texts)), strict=True))
        if cut := sum(reading.is_cut for reading in readings):
            warn(cut_warning(cut, _MAX_TOKENS))
        return readings

    def _states(
        self, heads: Heads, readings: Sequence[Reading], sharpness: float | None
    ) -> tuple[Tensor, Tensor]:
        """Each token's state, and their mean."""
        tokens, is_token = padded([reading.tokens for reading in readings], self.hardware.device)
        others = [place for place, other in enumerate(self.heads) if other.skill and other is not heads]
        self._turn = Turn(list(self.heads).index(heads), others, is_token, sharpness)
        self.encoder.train(self.settings.dropout and sharpness is not None)
        hidden = self.encoder(tokens, attention_mask=is_token).last_hidden_state
        return hidden, (hidden * is_token[..., None]).sum(1) / is_token.sum(1, keepdim=True)

    def learn(self, material: Material[Example]) -> None:
        with seeded(material.seed):
            for skill, examples in material.skills.items():
                heads = next((h for h in self.heads if h.skill == skill), None) or self._add_skill(skill)
                heads.add_names(
                    (row.intent or REFUSAL for row in examples if row.gives_intent),
                    (slot.name for row in examples for slot in row.slots or ()),
                )
                readings = self._read([row.text for row in examples], material.warn)
                tokens = torch.tensor([token for reading in readings for token in set(reading.tokens)])
                heads.token_counts += tokens.bincount(minlength=len(heads.token_counts))
                self._train(heads, list(zip(examples, readings, strict=True)), material)

    def _train(
        self, heads: Heads, rows: Sequence[tuple[Example, Reading]], material: Material[Example]
    ) -> None:
        settings = self.settings
        gated = [module for module in self.plugins.modules() if isinstance(module, GatedUnits)]

        def loss(part: Sequence[tuple[Example, Reading]], step: int, batch_size: int) -> Tensor:
            sharpness = annealed_sharpness(step, settings.steps_in_an_epoch(len(rows)))
            answering = heads.loss(*self._states(heads, [reading for _, reading in part], sharpness), part)
            return (answering + len(part) * settings.sparsity * share_taken(gated, self._turn)) / batch_size

        def parts(step: int, batch: list[tuple[Example, Reading]]) -> Step:
            # Rows of a like length go together, so that less than half of a pass is padding.
            for _, alike in groupby(sorted(batch, key=_length), key=lambda row: _length(row).bit_length()):
                for part in passes(list(alike), _length, _TOKENS_IN_A_PASS):
                    yield partial(loss, part, step, len(batch))

        train(
            [*self.plugins.parameters(), *heads.parameters()],
            map(parts, count(), shuffled_batches(rows, settings.batch_size)),
            count=settings.steps_for(len(rows), any(example.slots for example, _ in rows)),
            learning_rate=settings.learning_rate,
            hardware=self.hardware,
            progress=material.progress,
        )

    @torch.no_grad()
    def parse(self, texts: Sequence[str], skill: str | None) -> list[Parse]:
        candidates = [heads for heads in self.heads if heads.skill and skill in (None, heads.skill)]
        if not candidates:
            return list(map(Parse, texts))
        readings = self._read(texts, logger.warning)
        answers = zip(*(list(self._answers(heads, readings)) for heads in candidates), strict=True)
        parses = []
        for text, shares, by_skill in zip(texts, _skill_shares(candidates, readings), answers, strict=True):
            guesses = [
                Guess(name, heads.skill, share * chance)
                for heads, share, (chances, _) in zip(candidates, shares, by_skill, strict=True)
                for name, chance in zip(heads.names["intent"], chances, strict=True)
                if name is not None
            ]
            likeliest = candidates[shares.index(max(shares))]
            parse = parse_from(text, guesses, None if any(likeliest.known("intent")) else likeliest.skill)
            slots = {heads.skill: found for heads, (_, found) in zip(candidates, by_skill, strict=True)}
            parses.append(parse.with_slots(slots.get(parse.slot_skill, ())))
        return parses

    def _answers(self, heads: Heads, readings: Sequence[Reading]) -> Iterator[tuple[list[float], list[Slot]]]:
        for start in range(0, len(readings), _TEXTS_AT_ONCE):
            some = readings[start : start + _TEXTS_AT_ONCE]
            hidden, pooled = self._states(heads, some, None)
            slots = map(heads.slots, heads.tag_logits(hidden).argmax(-1).tolist(), some, strict=True)
            yield from zip(heads.intent_logits(pooled).softmax(-1).tolist(), slots, strict=True)

    def edit(self, edit: Edit) -> None:
        """A forgotten skill's units are free again."""
        for heads in [heads for heads in self.heads if heads.skill == edit.skill]:
            if edit.kind != "skill":
                heads.names[edit.kind] = [name and edit.applied_to(name) for name in heads.names[edit.kind]]
            elif (skill := edit.new) is None:
                self.heads[list(self.heads).index(heads)] = Heads(None, self.encoder.config.hidden_size, 0)
            else:
                heads.skill = skill

    def state(self) -> State:
        counts = {f"{place}.token_counts": heads.token_counts for place, heads in enumerate(self.heads)}
        return {
            "heads.json": [{"skill": heads.skill, **heads.names} for heads in self.heads],
            "weights.safetensors": as_arrays(learned_weights(self.network) | counts),
        }

    def restore(self, state: State) -> None:
        stored = state["weights.safetensors"]
        for place, row in enumerate(state["heads.json"]):
            heads = self._add_skill(row["skill"])
            heads.add_names(row["intent"], row["slot"])
            heads.token_counts = torch.tensor(stored[f"{place}.token_counts"])
        load_weights(self.network, stored)


def _length(row: tuple[Example, Reading]) -> int:
    return len(row[1].tokens)


def _skill_shares(candidates: Sequence[Heads], readings: Sequence[Reading]) -> list[list[float]]:
    """Naive Bayes over tokens. The papers are told the skill, and a head knows nothing of other skills."""
    fits = torch.tensor(word_fits(torch.stack([heads.token_counts for heads in candidates], 1).numpy()))
    return [fits[sorted(set(reading.tokens))].sum(0).softmax(0).tolist() for reading in readings]
