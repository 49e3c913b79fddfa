"""L2KD (Chuang, Su and Chen, 2020): LAMOL, which learns the new skill from a teacher that knows only that."""

from collections.abc import Sequence

import torch
from torch import Tensor

from everlearn.examples import Example
from everlearn.method import Material
from everlearn.understanding.baselines.lamol_g import LamolSettings
from everlearn.understanding.baselines.lamol_t import LamolT
from everlearn.understanding.language.loss import Teaching, weighted_loss
from everlearn.understanding.language.prompts import Sentence
from everlearn.understanding.language.settings import Share


class L2kdSettings(LamolSettings):
    alpha: Share = 1.0
    """Distillation's share of a real row's loss."""


class L2kd(LamolT):
    """The teacher is dropped when its lesson ends."""

    settings_type = L2kdSettings

    def practise(self, material: Material[Example]) -> None:
        pseudo = self.pseudo_sentences(material)
        real = self.sentences(self.take_in(material))
        teacher = self.untaught_model()
        self.fit(
            self.lamol_loss(teacher, real), real, material, trained=teacher, activity="Training a teacher"
        )
        teacher.eval()
        vocabulary = self.vocabulary(real + pseudo)

        def loss(new: Sequence[Sentence], old: Sequence[Sentence], step: int) -> Tensor:
            sequences, weights = self.sequences([*old, *new])  # A teacher reads the last of a batch.
            inputs = [sequence[:-1] for sequence in sequences]
            own, taught = vocabulary.draw(self.model, teacher)
            teaching = None
            if new:
                with torch.no_grad():
                    teaching = Teaching(teacher.read(inputs[2 * len(old) :]), taught, self.settings.alpha)
            return weighted_loss(self.model.read(inputs), own, sequences, weights, teaching)

        self.fit(loss, real, material, replayed=pseudo)
