"""A PCLL lesson: freeze a teacher, write pseudo examples, and train on them with the real ones."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from everlearn.examples import Example
from everlearn.method import Material
from everlearn.training.hardware import seeded
from everlearn.understanding.language.prompts import Kind, Sentence, Task
from everlearn.understanding.language.solver import Solver
from everlearn.understanding.pcll.cvae import Cvae, light_copy
from everlearn.understanding.pcll.objective import Objective, annealed_beta
from everlearn.understanding.pcll.pseudo import PseudoWriter
from everlearn.understanding.pcll.settings import PcllSettings
from everlearn.words import likeness

_NO_NAME = "current"
_TEXTS_AT_ONCE = 64


class Pcll(Solver):
    """Stores its weights, and the names of its skills and labels. It stores no example."""

    settings_type = PcllSettings
    settings: PcllSettings
    network: Cvae

    def build_network(self) -> Cvae:
        return Cvae(self.model, self.settings)

    def add_task(self, skill: str, kind: Kind) -> Task:
        task, settings = super().add_task(skill, kind), self.settings
        task.by_label = settings.by_label and kind == "intent"
        if not settings.skill_name:
            task.title = _NO_NAME
        for place, words, length in (
            ("prefix", self.prompter.prefix(task), settings.soft_prefix),
            ("postfix", self.prompter.postfix(task), settings.soft_postfix),
        ):
            if length:  # They start as the words that they replace, repeated or cut, with the same end.
                task.soft[place] = self.model.soft_copies((words * length)[-length:])
        return task

    def practise(self, material: Material[Example]) -> None:
        pseudo = self._pseudo_sentences(material)
        real = self.sentences(self.take_in(material))
        teacher = light_copy(self.network).eval() if pseudo and self.settings.alpha else None
        objective = Objective(self.network, teacher, self.vocabulary(real + pseudo), self.settings)
        per_epoch = self.settings.steps_in_an_epoch(len(real))
        self.fit(
            lambda new, old, step: objective(new, old, annealed_beta(step, per_epoch)),
            real,
            material,
            replayed=pseudo,
        )

    def _pseudo_sentences(self, material: Material[Example]) -> list[Sentence]:
        if not self.tasks:
            return []
        real = sum(map(len, material.skills.values()))
        counts = self.settings.pseudo_counts(real, [len(task.labels) for task in self.tasks])
        writer = PseudoWriter(self.network, self.prompter, self.settings)
        material.progress.start("Writing pseudo examples", sum(counts))
        sentences = []
        for own, wanted in zip(self.tasks, counts, strict=True):
            task = _pooled(t for t in self.tasks if self.prompter.prefix(t) == self.prompter.prefix(own))
            # The old answer to an utterance must not be practised against its correction.
            taught = {likeness(example.text) for example in material.skills.get(own.skill, ())}
            with self.answering(fast=True):
                examples = writer.write(task, wanted, taught) if wanted else []
            if wanted and not examples:
                material.warn(f"No pseudo example could be written for {own.skill!r}, so it may be lost.")
            sentences += self.sentences([(task, examples)])
            material.progress.advance(wanted)
        return sentences

    def sample(self, skill: str, count: int, seed: int) -> list[Example]:
        first, *others = self.tasks_of(skill)
        writer = PseudoWriter(self.network, self.prompter, self.settings)
        with seeded(seed), self.answering(fast=True):
            examples = writer.write(first, count)
            for task in others:
                tagged = writer.label(task, [example.text for example in examples])
                examples = [
                    replace(e, slots=found.slots) for e, (found, _) in zip(examples, tagged, strict=True)
                ]
        return examples

    def latents(self, texts: Sequence[str], skill: str, seed: int) -> np.ndarray:
        """A draw of z from the recognition network for each text."""
        task = self.tasks_of(skill)[0]
        questions = [self.prompter.question(task, text) for text in texts]
        drawn = []
        with seeded(seed), self.answering(fast=False):
            for start in range(0, len(questions), _TEXTS_AT_ONCE):
                some = questions[start : start + _TEXTS_AT_ONCE]
                posterior, _ = self.network.encode(some, self.model.read([s.up_to_postfix for s in some]))
                drawn.append(posterior.draw().cpu().numpy())
        return np.concatenate(drawn)


def _pooled(tasks: Iterable[Task]) -> Task:
    """Tasks with one prefix, as when it names no skill, write each other's utterances and share labels."""
    first, *others = tasks
    if not others:
        return first
    said = (words for task in (first, *others) for words in task.labels.values())
    return replace(first, labels={words: words for words in said})
