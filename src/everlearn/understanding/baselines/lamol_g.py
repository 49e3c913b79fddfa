"""LAMOL (Sun, Ho and Lee, 2020): learn to answer, and to write whole examples after one start token."""

import operator
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from pydantic import NonNegativeFloat
from torch import Tensor

from everlearn.examples import Example
from everlearn.method import Material
from everlearn.progress import SILENT, Progress
from everlearn.training.hardware import seeded
from everlearn.understanding.language.decoding import continue_prompts, top_k
from everlearn.understanding.language.loss import answer_weights, mean_over, weighted_loss
from everlearn.understanding.language.model import LanguageModel, Tokens
from everlearn.understanding.language.prompts import Kind, Sentence, Task
from everlearn.understanding.language.settings import WriterSettings
from everlearn.understanding.language.solver import Loss, Solver
from everlearn.words import likeness

_MAX_ROUNDS = 4
_FEWEST_IN_A_ROUND = 8


class LamolSettings(WriterSettings):
    fixed = WriterSettings.fixed | {"one_pass"}
    paper: ClassVar[Mapping[str, Any]] = {**WriterSettings.paper, "answer_weight": 1.0, "one_pass": False}

    answer_weight: NonNegativeFloat = 1.0
    one_pass: bool = True
    """Questions begin with the start token too, so that both losses come from one reading."""


class LamolG(Solver):
    """Stores what `finetune` does, and the start token's vector."""

    settings_type: ClassVar[type[LamolSettings]] = LamolSettings

    def add_task(self, skill: str, kind: Kind) -> Task:
        start = self.start_token()
        task = super().add_task(skill, kind)
        task.soft["start"] = start
        if self.settings.one_pass:
            task.soft["lead"] = start
        return task

    def start_token(self) -> list[int]:
        """For a new task."""
        return self.tasks[0].soft["start"] if self.tasks else self.model.soft_copies([self.prompter.end])

    def practise(self, material: Material[Example]) -> None:
        pseudo = self.pseudo_sentences(material)
        real = self.sentences(self.take_in(material))
        self.fit(self.lamol_loss(self.model, real + pseudo), real, material, replayed=pseudo)

    def sequences(self, sentences: Sequence[Sentence]) -> tuple[list[Tokens], list[np.ndarray]]:
        """Each sentence twice, with the weights of its tokens: to answer it, and to write it.

        Where a prompt begins with its start token, the two are alike, and the model reads them as one.
        """
        starts = {self.prompter.prefix(t): [] if "lead" in t.soft else t.soft["start"] for t in self.tasks}
        sequences: list[Tokens] = []
        weights = []
        for sentence in sentences:
            written = (*starts[sentence.tokens[: sentence.prefix_end]], *sentence.tokens)
            sequences += [sentence.tokens, written]
            weights += [
                self.settings.answer_weight * answer_weights(sentence),
                self.settings.sentence_weight * mean_over((1, len(written)), len(written)),
            ]
        return sequences, weights

    def lamol_loss(self, model: LanguageModel, everything: Sequence[Sentence]) -> Loss:
        vocabulary = self.vocabulary(everything)

        def loss(real: Sequence[Sentence], pseudo: Sequence[Sentence], step: int) -> Tensor:
            sequences, weights = self.sequences([*real, *pseudo])
            states = model.read([sequence[:-1] for sequence in sequences])
            return weighted_loss(states, vocabulary.draw(model)[0], sequences, weights)

        return loss

    def pseudo_sentences(self, material: Material[Example]) -> list[Sentence]:
        real = sum(map(len, material.skills.values()))
        counts = self.settings.pseudo_counts(real, [len(task.labels) for task in self.tasks])
        by_start: Counter[int] = Counter()
        for task, count in zip(self.tasks, counts, strict=True):
            by_start[task.soft["start"][0]] += count
        # The old answer to an utterance must not be practised against its correction.
        taught = {(skill, likeness(row.text)) for skill, rows in material.skills.items() for row in rows}
        material.progress.start("Writing pseudo examples", sum(counts))
        written = self._write(by_start, self.tasks, taught, material.progress)
        return [self.prompter.sentence(task, example) for task, example in written]

    def _write(
        self,
        wanted: Mapping[int, int],
        tasks: Sequence[Task],
        avoid: Collection[tuple[str, str]] = (),
        progress: Progress = SILENT,
    ) -> list[tuple[Task, Example]]:
        """Up to the wanted number of examples after each start token. What is ill-formed is dropped."""
        found: dict[int, list[tuple[Task, Example]]] = {start: [] for start in wanted}
        for _ in range(_MAX_ROUNDS):
            lacking = {start: count - len(found[start]) for start, count in wanted.items()}
            starts = [
                s for s, count in lacking.items() if count for _ in range(max(count, _FEWEST_IN_A_ROUND))
            ]
            for start, task, example in self._attempts(starts, tasks):
                if len(found[start]) < wanted[start] and (task.skill, likeness(example.text)) not in avoid:
                    found[start].append((task, example))
                    progress.advance()
        return [pair for pairs in found.values() for pair in pairs]

    def _attempts(self, starts: Sequence[int], tasks: Sequence[Task]) -> Iterator[tuple[int, Task, Example]]:
        """One sentence after each start token, if it is of these tasks. The model's own answer stands."""
        settings, prompter = self.settings, self.prompter
        leads = {task: tuple(task.soft.get("lead", ())) for task in tasks}
        prefixes = [prompter.prefix(task)[len(lead) :] for task, lead in leads.items()]
        with self.answering(fast=True):
            written = continue_prompts(
                self.model,
                [[start] for start in starts],
                top_k(self.model, settings.top_k, settings.temperature),
                stop=prompter.end,
                max_new=prompter.context,
                max_total=prompter.context,
                is_promising=lambda tokens: any(all(map(operator.eq, tokens, p)) for p in prefixes),
            )
        for start, tokens in zip(starts, written, strict=True):
            for task, lead in leads.items():
                if example := prompter.example_in(task, (*lead, *tokens)):
                    yield start, task, example

    def sample(self, skill: str, count: int, seed: int) -> list[Example]:
        """With one start token for all skills, few or none of what is written may be of this one."""
        task = self.tasks_of(skill)[0]
        with seeded(seed):
            return [example for _, example in self._write({task.soft["start"][0]: count}, [task])]
