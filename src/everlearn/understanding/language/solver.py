"""A language model that answers prompts about intents and slots, and learns them by fine-tuning."""

import copy
import logging
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from itertools import count
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from everlearn.catalog import Edit
from everlearn.examples import Example, Parse
from everlearn.method import Material, State
from everlearn.pretrained import Pretrained
from everlearn.progress import TRAINING
from everlearn.training.hardware import Hardware, seeded
from everlearn.training.loop import Step, passes, shuffled_batches, train
from everlearn.training.networks import as_arrays, learned_weights, load_weights
from everlearn.understanding import Answer, Understander, cut_warning, has_slots
from everlearn.understanding.language.decoding import continue_prompts, greedy
from everlearn.understanding.language.loss import Vocabulary, solver_weights, weighted_loss
from everlearn.understanding.language.model import LanguageModel, Tokens, load_language_model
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
_PART_OF_A_CHARACTER = "\N{REPLACEMENT CHARACTER}"
_NO_LABEL = " "  # Matches no intent, since none is blank, and is no refusal either.


type Loss = Callable[[Sequence[Sentence], Sequence[Sentence], int], Tensor]
"""The summed loss of some real and some replayed sentences, at a step."""
type Assigned = Sequence[tuple[Task, Sequence[Example]]]


class Solver(Understander):
    """Subclasses protect old skills by changing `practise`."""

    settings_type: ClassVar[type[SolverSettings]] = SolverSettings
    default_model = "openai-community/gpt2"

    def __init__(self, model: Pretrained | None, settings: Any) -> None:
        assert model is not None
        self.settings, self._pretrained = settings, model
        self.hardware = Hardware.choose(settings.precision)
        with seeded(0):  # New weights start alike in every bot. A lesson's seed varies the training.
            self.model, tokenizer = self._load()
            self.network = self.build_network().to(self.hardware.device)
        positions = getattr(self.model.causal.config, "max_position_embeddings", _CONTEXT)
        self.prompter = Prompter(tokenizer, min(_CONTEXT, positions), settings.template)
        self.tasks: list[Task] = []

    def _load(self) -> tuple[LanguageModel, Any]:
        settings = self.settings
        return load_language_model(
            self._pretrained, lora_rank=settings.lora_rank, train_embeddings=settings.train_embeddings
        )

    def untaught_model(self) -> LanguageModel:
        """The base model as it was before any lesson, but with today's soft tokens."""
        model, _ = self._load()
        model.soft = copy.deepcopy(self.model.soft)
        return model.to(self.hardware.device)

    def build_network(self) -> nn.Module:
        """Everything that has weights."""
        return self.model

    def model_for(self, task: Task) -> LanguageModel:
        """The model as it answers for a task."""
        return self.model

    def learn(self, material: Material[Example]) -> None:
        self._warn_of_long([row.text for rows in material.skills.values() for row in rows], material.warn)
        with seeded(material.seed):
            self.practise(material)
        self.network.eval()

    def practise(self, material: Material[Example]) -> None:
        real = self.sentences(self.take_in(material))
        self.fit(self.plain_loss(real), real, material)

    def take_in(self, material: Material[Example]) -> Assigned:
        """Note the lesson's tasks and labels, and return each task's examples."""
        assigned = []
        for skill, examples in material.skills.items():
            by_kind: dict[Kind, list[Example]] = {
                "intent": [example for example in examples if example.gives_intent],
                "slots": [example for example in examples if example.slots is not None],
            }
            for kind, rows in by_kind.items():
                task = self.task_of(skill, kind)
                # Where no slot is known or taught, "no slots" is not worth a task of its own.
                if rows and (task or kind == "intent" or not by_kind["intent"] or any(r.slots for r in rows)):
                    task = task or self.add_task(skill, kind)
                    task.add_labels(label for row in rows for label in task.labels_in(row))
                    assigned.append((task, rows))
        return assigned

    def task_of(self, skill: str, kind: Kind) -> Task | None:
        return next((task for task in self.tasks if (task.skill, task.kind) == (skill, kind)), None)

    def tasks_of(self, skill: str) -> list[Task]:
        """That for intents comes first."""
        return sorted((task for task in self.tasks if task.skill == skill), key=lambda task: task.kind)

    def add_task(self, skill: str, kind: Kind) -> Task:
        titles = {task.skill: task.title for task in self.tasks}
        title = titles.get(skill) or unused(" ".join(skill.split())[:48], set(titles.values()))
        self.tasks.append(Task(skill, kind, title))
        return self.tasks[-1]

    def sentences(self, assigned: Assigned) -> list[Sentence]:
        return [self.prompter.sentence(task, row) for task, rows in assigned for row in rows]

    def vocabulary(self, sentences: Sequence[Sentence]) -> Vocabulary:
        used = [sentence.tokens for sentence in sentences]
        return Vocabulary(self.model.head.out_features, used, self.settings.negatives)

    def plain_loss(self, everything: Sequence[Sentence]) -> Loss:
        """L_LM, for a lesson that trains on these sentences."""
        vocabulary = self.vocabulary(everything)

        def loss(real: Sequence[Sentence], replayed: Sequence[Sentence], step: int) -> Tensor:
            sequences = [sentence.tokens for sentence in (*real, *replayed)]
            states = self.model.read([sequence[:-1] for sequence in sequences])
            weights = [solver_weights(sentence, self.settings) for sentence in (*real, *replayed)]
            return weighted_loss(states, vocabulary.draw(self.model)[0], sequences, weights)

        return loss

    def fit(
        self,
        loss: Loss,
        real: Sequence[Sentence],
        material: Material[Example],
        *,
        replayed: Sequence[Sentence] = (),
        penalty: Callable[[], Tensor] | None = None,
        trained: nn.Module | None = None,
        activity: str = TRAINING,
    ) -> None:
        """Train for some epochs over the real sentences. By default, all that can learn does."""
        settings, network = self.settings, self.network if trained is None else trained

        def share(part: list[tuple[Sentence, bool]], step: int, batch_size: int) -> Tensor:
            self.network.train(settings.dropout)
            network.train(settings.dropout)
            return loss([s for s, old in part if not old], [s for s, old in part if old], step) / batch_size

        def parts(step: int, batch: list[tuple[Sentence, bool]]) -> Step:
            for part in passes(batch, lambda row: len(row[0].tokens), _TOKENS_IN_A_PASS):
                yield partial(share, part, step, len(batch))
            if penalty:
                yield penalty

        new = shuffled_batches([(sentence, False) for sentence in real], settings.batch_size)
        replay_size = settings.replay_size(len(real), len(replayed))
        old = shuffled_batches([(sentence, True) for sentence in replayed], replay_size)
        train(
            list(learned_weights(network).values()),
            map(parts, count(), map(operator.add, new, old, strict=False)),
            count=settings.steps_for(len(real), has_slots(material)),
            learning_rate=settings.peak_learning_rate,
            hardware=self.hardware,
            progress=material.progress,
            activity=activity,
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

    def state(self) -> State:
        weights = as_arrays(learned_weights(self.network))
        return {"tasks.json": [asdict(task) for task in self.tasks], "weights.safetensors": weights}

    def restore(self, state: State) -> None:
        self.tasks = [Task(**task) for task in state["tasks.json"]]
        stored = state["weights.safetensors"]
        for name in (name for name in stored if name.endswith("soft.vectors")):
            self.model.soft_copies([self.prompter.end] * len(stored[name]))
        load_weights(self.network, stored)

    @contextmanager
    def answering(self, *, fast: bool) -> Iterator[None]:
        """Users' answers are computed in float32, so that they do not depend on the batch."""
        self.network.eval()
        with (
            torch.no_grad(),
            Hardware(self.hardware.device, fast and self.hardware.bfloat16).mixed_precision(),
        ):
            yield

    def parse(self, texts: Sequence[str], skill: str | None) -> list[Parse]:
        self._warn_of_long(texts)
        with self.answering(fast=False):
            tasks = [task for task in self.tasks if skill in (None, task.skill)]
            return parse_texts(self.model_for, self.prompter, tasks, texts)

    def decode_freely(self, texts: Sequence[str], skill: str) -> list[Answer]:
        intents: list[str | None] = [None] * len(texts)
        pairs: list[tuple[tuple[str, str], ...]] = [()] * len(texts)
        for task in (task for task in self.tasks if task.skill == skill):
            names, answers = task.names, self._free_answers(task, texts)
            if task.kind == "intent":
                intents = [names.get(answer, _NO_LABEL) or None for answer in answers]
            else:
                pairs = [tuple((names.get(w, w), value) for w, value in read_pairs(a)) for a in answers]
        return list(map(Answer, intents, pairs, strict=True))

    def _free_answers(self, task: Task, texts: Sequence[str]) -> list[str]:
        prompter = self.prompter
        # An answer that is longer than every intent, or begins none, is wrong however it goes on.
        longest = max((len(prompter.intent(task, name)) for name in task.labels), default=1)
        beginnings = {words[:end] for words in task.labels.values() for end in range(len(words) + 1)}

        def may_be_right(tokens: Tokens) -> bool:
            return task.kind == "slots" or prompter.text_of(tokens).rstrip(_PART_OF_A_CHARACTER) in beginnings

        with self.answering(fast=True):
            written = continue_prompts(
                self.model_for(task),
                [prompter.question(task, text).tokens for text in texts],
                greedy(self.model),
                stop=prompter.end,
                max_new=longest if task.kind == "intent" else prompter.context // 2,
                max_total=prompter.context,
                is_promising=may_be_right,
            )
        return [prompter.text_of(tokens) for tokens in written]

    def _warn_of_long(self, texts: Sequence[str], warn: Callable[[str], None] = logger.warning) -> None:
        if cut := sum(self.prompter.readable_part(text) != text for text in texts):
            warn(cut_warning(cut, MAX_UTTERANCE_TOKENS))
