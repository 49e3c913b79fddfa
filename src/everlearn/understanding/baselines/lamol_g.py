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
from everlearn.understanding.language.prompts import Kind, Piece, Sentence, Task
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

    def cue(self, task: Task) -> Piece:
        """What the model is given, to write an example of a task."""
        return tuple(task.soft["start"])

    def opening(self, task: Task) -> Piece:
        """How every written example of a task begins: its start token and its prefix."""
        prefix = self.prompter.prefix(task)
        return prefix if "lead" in task.soft else (*task.soft["start"], *prefix)

    def practise(self, material: Material[Example]) -> None:
        pseudo = self.pseudo_sentences(material)
        real = self.sentences(self.take_in(material))
        self.fit(self.lamol_loss(self.model, real + pseudo), real, material, replayed=pseudo)

    def sequences(self, sentences: Sequence[Sentence]) -> tuple[list[Tokens], list[np.ndarray]]:
        """Each sentence twice, with the weights of its tokens: to answer it, and to write it.

        Where a prompt begins with its start token, the two are alike, and the model reads them as one.
        """
        openings = {self.prompter.prefix(task): self.opening(task) for task in self.tasks}
        sequences: list[Tokens] = []
        weights = []
        for sentence in sentences:
            prefix, rest = sentence.tokens[: sentence.prefix_end], sentence.tokens[sentence.prefix_end :]
            written = (*openings[prefix], *rest)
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
        by_cue: Counter[Piece] = Counter()
        for task, count in zip(self.tasks, counts, strict=True):
            by_cue[self.cue(task)] += count
        # The old answer to an utterance must not be practised against its correction.
        taught = {(skill, likeness(row.text)) for skill, rows in material.skills.items() for row in rows}
        material.progress.start("Writing pseudo examples", sum(counts))
        written = self._write(by_cue, self.tasks, taught, material.progress)
        return [self.prompter.sentence(task, example) for task, example in written]

    def _write(
        self,
        wanted: Mapping[Piece, int],
        tasks: Sequence[Task],
        avoid: Collection[tuple[str, str]] = (),
        progress: Progress = SILENT,
    ) -> list[tuple[Task, Example]]:
        """Up to the wanted number of examples after each cue. What is ill-formed is dropped."""
        found: dict[Piece, list[tuple[Task, Example]]] = {cue: [] for cue in wanted}
        for _ in range(_MAX_ROUNDS):
            lacking = {cue: count - len(found[cue]) for cue, count in wanted.items()}
            cues = [cue for cue, n in lacking.items() if n for _ in range(max(n, _FEWEST_IN_A_ROUND))]
            if not cues:
                break
            for cue, task, example in self._attempts(cues, tasks):
                if len(found[cue]) < wanted[cue] and (task.skill, likeness(example.text)) not in avoid:
                    found[cue].append((task, example))
                    progress.advance()
        return [pair for pairs in found.values() for pair in pairs]

    def _attempts(
        self, cues: Sequence[Piece], tasks: Sequence[Task]
    ) -> Iterator[tuple[Piece, Task, Example]]:
        """One sentence after each cue, if it is of these tasks. The model's own answer stands."""
        settings, prompter = self.settings, self.prompter
        uncued = [self.opening(task)[len(self.cue(task)) :] for task in tasks]
        with self.answering(fast=True):
            written = continue_prompts(
                self.model,
                cues,
                top_k(self.model, settings.top_k, settings.temperature),
                stop=prompter.end,
                max_new=prompter.context,
                max_total=prompter.context,
                is_promising=lambda tokens: any(
                    all(map(operator.eq, tokens, rest, strict=False)) for rest in uncued
                ),
            )
        for cue, tokens in zip(cues, written, strict=True):
            for task in tasks:
                if example := prompter.example_in(task, (*task.soft.get("lead", ()), *cue[1:], *tokens)):
                    yield cue, task, example

    def sample(self, skill: str, count: int, seed: int) -> list[Example]:
        """With one start token for all skills, few or none of what is written may be of this one."""
        task = self.tasks_of(skill)[0]
        with seeded(seed):
            return [example for _, example in self._write({self.cue(task): count}, [task])]
