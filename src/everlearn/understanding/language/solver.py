"""A language model that answers prompts about intents and slots, and learns them by fine-tuning."""

import logging
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from everlearn.catalog import Edit
from everlearn.examples import Example, Parse
from everlearn.method import Material, State
from everlearn.pretrained import Pretrained
from everlearn.training.hardware import Hardware, seeded
from everlearn.training.loop import Step, shuffled_batches, train, within_budget
from everlearn.understanding import Answer, Understander, cut_warning
from everlearn.understanding.language.decoding import continue_prompts, greedy
from everlearn.understanding.language.loss import (
    Vocabulary,
    solver_weights,
    weighted_loss,
)
from everlearn.understanding.language.model import load_language_model
from everlearn.understanding.language.parsing import parse_texts
from everlearn.understanding.language.prompts import (
    MAX_UTTERANCE_TOKENS,
    Kind,
    Prompter,
    Sentence,
    Task,
    read_pairs,
    unused,
)
from everlearn.understanding.language.settings import SolverSettings

logger = logging.getLogger(__name__)

_CONTEXT = 256
_TOKENS_IN_A_PASS = 4096


class Solver(Understander):
    """Subclasses protect old skills by changing `_practise`."""

    settings_type = SolverSettings
    default_model = "openai-community/gpt2"

    def __init__(self, model: Pretrained | None, settings: Any) -> None:
        assert model is not None
        self.settings = settings
        self.hardware = Hardware.choose(settings.precision)
        with seeded(0):  # New weights start alike in every bot. A lesson's seed varies the training.
            self.model, tokenizer = load_language_model(
                model, lora_rank=settings.lora_rank, train_embeddings=settings.train_embeddings
            )
            self.network = self._build_network().to(self.hardware.device)
        positions = getattr(self.model.causal.config, "max_position_embeddings", _CONTEXT)
        self.prompter = Prompter(tokenizer, min(_CONTEXT, positions))
        self.tasks: list[Task] = []

    def _build_network(self) -> nn.Module:
        """Everything that has weights."""
        return self.model

    def learn(self, material: Material[Example]) -> None:
        self._warn_of_long([row.text for rows in material.skills.values() for row in rows], material.warn)
        with seeded(material.seed):
            self._practise(material)
        self.network.eval()

    def _practise(self, material: Material[Example]) -> None:
        sentences = self._take_in(material)
        vocabulary = self._vocabulary(sentences)

        def loss(part: list[Sentence], weight: float) -> Tensor:
            self.network.train(self.settings.dropout)
            sequences = [sentence.tokens for sentence in part]
            states = self.model.read([sequence[:-1] for sequence in sequences])
            weights = [weight * solver_weights(sentence, self.settings) for sentence in part]
            return weighted_loss(states, vocabulary.draw(self.model)[0], sequences, weights)

        steps = (
            [partial(loss, part, 1 / len(batch)) for part in self._passes(batch)]
            for batch in shuffled_batches(sentences, self.settings.batch_size)
        )
        self._train(steps, sentences, material)

    def _take_in(self, material: Material[Example]) -> list[Sentence]:
        """Note the lesson's tasks and labels, and return its sentences."""
        sentences = []
        for skill, examples in material.skills.items():
            by_kind: dict[Kind, list[Example]] = {
                "intent": [example for example in examples if example.gives_intent],
                "slots": [example for example in examples if example.slots is not None],
            }
            for kind, rows in by_kind.items():
                task = self._task(skill, kind)
                # Where no slot is known or taught, "no slots" is not worth a task of its own.
                if rows and (task or kind == "intent" or not by_kind["intent"] or any(r.slots for r in rows)):
                    task = task or self._add_task(skill, kind)
                    task.add_labels(label for row in rows for label in task.labels_in(row))
                    sentences += [self.prompter.sentence(task, row) for row in rows]
        return sentences

    def _task(self, skill: str, kind: Kind) -> Task | None:
        return next((task for task in self.tasks if (task.skill, task.kind) == (skill, kind)), None)

    def _add_task(self, skill: str, kind: Kind) -> Task:
        titles = {task.skill: task.title for task in self.tasks}
        title = titles.get(skill) or unused(" ".join(skill.split())[:48], set(titles.values()))
        self.tasks.append(Task(skill, kind, title))
        return self.tasks[-1]

    def _vocabulary(self, sentences: Sequence[Sentence]) -> Vocabulary:
        used = [sentence.tokens for sentence in sentences]
        return Vocabulary(self.model.head.out_features, used, self.settings.negatives)

    @staticmethod
    def _passes(batch: Sequence[Sentence]) -> Iterator[list[Sentence]]:
        return within_budget(batch, lambda sentence: len(sentence.tokens), _TOKENS_IN_A_PASS)

    def _train(self, steps: Iterator[Step], real: Sequence[Sentence], material: Material[Example]) -> None:
        per_epoch = math.ceil(len(real) / self.settings.batch_size)
        has_slots = any(row.slots for rows in material.skills.values() for row in rows)
        train(
            list(self._learned_weights().values()),
            steps,
            count=per_epoch * self.settings.epochs_for(per_epoch, has_slots),
            learning_rate=self.settings.peak_learning_rate,
            hardware=self.hardware,
            progress=material.progress,
        )

    def edit(self, edit: Edit) -> None:
        """Only names change. The model goes on saying the words that it learned for them."""
        for task in [task for task in self.tasks if task.skill == edit.skill]:
            if edit.kind == "skill" and edit.new is not None:
                task.skill = edit.new
            elif task.kind.startswith(edit.kind):
                renamed = ((edit.applied_to(name), words) for name, words in task.labels.items())
                task.labels = {name: words for name, words in renamed if name is not None}
            if edit.new is None and (edit.kind == "skill" or not task.labels):
                self.tasks.remove(task)

    def _learned_weights(self) -> dict[str, nn.Parameter]:
        return {name: weight for name, weight in self.network.named_parameters() if weight.requires_grad}

    def state(self) -> State:
        weights = {name: weight.detach().cpu().numpy() for name, weight in self._learned_weights().items()}
        return {"tasks.json": [asdict(task) for task in self.tasks], "weights.safetensors": weights}

    def restore(self, state: State) -> None:
        self.tasks = [Task(**task) for task in state["tasks.json"]]
        stored = state["weights.safetensors"]
        for name, weight in self._learned_weights().items():
            weight.data.copy_(torch.from_numpy(stored[name]))

    @contextmanager
    def _answering(self, *, fast: bool) -> Iterator[None]:
        """Users' answers are computed in float32, so that they do not depend on the batch."""
        self.network.eval()
        with (
            torch.no_grad(),
            Hardware(self.hardware.device, fast and self.hardware.bfloat16).mixed_precision(),
        ):
            yield

    def parse(self, texts: Sequence[str], skill: str | None) -> list[Parse]:
        self._warn_of_long(texts)
        with self._answering(fast=False):
            tasks = [task for task in self.tasks if skill in (None, task.skill)]
            return parse_texts(self.model, self.prompter, tasks, texts)

    def decode_freely(self, texts: Sequence[str], skill: str) -> list[Answer]:
        intents: list[str | None] = [None] * len(texts)
        pairs: list[tuple[tuple[str, str], ...]] = [()] * len(texts)
        for task in (task for task in self.tasks if task.skill == skill):
            names = {words: name for name, words in task.labels.items()}
            answers = self._free_answers(task, texts)
            if task.kind == "intent":
                intents = [names.get(answer) or None for answer in answers]
            else:
                pairs = [tuple((names.get(w, w), value) for w, value in read_pairs(a)) for a in answers]
        return list(map(Answer, intents, pairs))

    def _free_answers(self, task: Task, texts: Sequence[str]) -> list[str]:
        prompter = self.prompter
        # An answer longer than every intent is wrong however it goes on.
        longest = max((len(prompter.intent(task, name)) for name in task.labels), default=1)
        with self._answering(fast=True):
            written = continue_prompts(
                self.model,
                [prompter.question(task, text).tokens for text in texts],
                greedy(self.model),
                stop=prompter.end,
                max_new=longest if task.kind == "intent" else prompter.context // 2,
                max_total=prompter.context,
            )
        return [prompter.text_of(tokens) for tokens in written]

    def _warn_of_long(self, texts: Sequence[str], warn: Callable[[str], None] = logger.warning) -> None:
        if count := sum(self.prompter.readable_part(text) != text for text in texts):
            warn(cut_warning(count, MAX_UTTERANCE_TOKENS))
