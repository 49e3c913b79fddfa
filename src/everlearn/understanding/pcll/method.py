"""A PCLL lesson: freeze a teacher, write pseudo examples, and train on them with the real ones."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import count, repeat

from torch import Tensor

from everlearn.examples import Example
from everlearn.method import Material
from everlearn.training.hardware import seeded
from everlearn.training.loop import Step, shuffled_batches
from everlearn.understanding.language.prompts import Sentence
from everlearn.understanding.language.solver import Solver
from everlearn.understanding.pcll.cvae import Cvae, light_copy
from everlearn.understanding.pcll.objective import Objective, annealed_beta
from everlearn.understanding.pcll.pseudo import PseudoWriter
from everlearn.understanding.pcll.settings import PcllSettings
from everlearn.words import likeness


class Pcll(Solver):
    """Stores its weights, and the names of its skills and labels. It stores no example."""

    settings_type = PcllSettings
    settings: PcllSettings
    network: Cvae

    def _build_network(self) -> Cvae:
        return Cvae(self.model, self.settings)

    def _practise(self, material: Material[Example]) -> None:
        pseudo = self._pseudo_sentences(material)
        real = self._take_in(material)
        teacher = light_copy(self.network).eval() if pseudo else None
        objective = Objective(self.network, teacher, self._vocabulary(real + pseudo), self.settings)
        self._train(self._steps(objective, real, pseudo), real, material)

    def _pseudo_sentences(self, material: Material[Example]) -> list[Sentence]:
        if not self.tasks:
            return []
        real = sum(map(len, material.skills.values()))
        counts = self.settings.pseudo_counts(real, [len(task.labels) for task in self.tasks])
        writer = PseudoWriter(self.network, self.prompter, self.settings)
        material.progress.start("Writing pseudo examples", sum(counts))
        sentences = []
        for task, wanted in zip(self.tasks, counts, strict=True):
            # The old answer to an utterance must not be practised against its correction.
            taught = {likeness(example.text) for example in material.skills.get(task.skill, ())}
            with self._answering(fast=True):
                examples = writer.write(task, wanted, taught) if wanted else []
            if wanted and not examples:
                material.warn(f"No pseudo example could be written for {task.skill!r}, so it may be lost.")
            sentences += [self.prompter.sentence(task, example) for example in examples]
            material.progress.advance(wanted)
        return sentences

    def _steps(self, objective: Objective, real: list[Sentence], pseudo: list[Sentence]) -> Iterator[Step]:
        def loss(part: Sequence[Sentence], real_count: int, beta: float, batch_size: int) -> Tensor:
            return objective(part[:real_count], part[real_count:], beta) / batch_size

        per_epoch = math.ceil(len(real) / self.settings.batch_size)
        replay_size = self.settings.pseudo_batch_size(len(real), len(pseudo))
        replays = shuffled_batches(pseudo, replay_size) if pseudo else repeat([])
        for step, batch, replay in zip(count(), shuffled_batches(real, self.settings.batch_size), replays):
            parts, real_left = [], len(batch)
            for part in self._passes(batch + replay):
                parts.append(
                    partial(loss, part, real_left, annealed_beta(step, per_epoch), len(batch + replay))
                )
                real_left = max(0, real_left - len(part))
            yield parts

    def sample(self, skill: str, count: int, seed: int) -> list[Example]:
        first, *others = sorted((task for task in self.tasks if task.skill == skill), key=lambda t: t.kind)
        writer = PseudoWriter(self.network, self.prompter, self.settings)
        with seeded(seed), self._answering(fast=True):
            examples = writer.write(first, count)
            for task in others:
                tagged = writer.label(task, [example.text for example in examples])
                examples = [
                    replace(e, slots=found.slots) for e, (found, _) in zip(examples, tagged, strict=True)
                ]
        return examples
