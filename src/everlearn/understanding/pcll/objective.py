"""PCLL's loss: L_LM + L_CVAE on real sentences, blended with their distilled forms on pseudo ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from everlearn.understanding.language.loss import (
    Teaching,
    Vocabulary,
    mean_over,
    solver_weights,
    weighted_loss,
)
from everlearn.understanding.language.prompts import Piece, Sentence
from everlearn.understanding.pcll.cvae import Cvae
from everlearn.understanding.pcll.settings import PcllSettings

_CYCLES_IN_AN_EPOCH = 4


def annealed_beta(step: int, steps_per_epoch: int) -> float:
    """Rises from 0 to 1 over the first half of each cycle, and stays there for the second."""
    return min(1.0, 2 * ((step + 0.5) * _CYCLES_IN_AN_EPOCH / steps_per_epoch % 1))


@dataclass(frozen=True)
class Objective:
    student: Cvae
    teacher: Cvae | None
    vocabulary: Vocabulary
    settings: PcllSettings

    def __call__(self, real: Sequence[Sentence], pseudo: Sequence[Sentence], beta: float) -> Tensor:
        """The sum of the sentences' losses. Real and pseudo sentences go through the model together."""
        student, settings = self.student, self.settings
        teacher = self.teacher if pseudo and settings.alpha else None
        sentences = [*real, *pseudo]
        softmax, *teacher_softmax = self.vocabulary.draw(
            student.solver, *([teacher.solver] if teacher else [])
        )

        writings = [sentence.writing for sentence in sentences]
        ends = [len(prompt) for prompt, _ in writings]

        def teaching(inputs: Sequence[Piece], latents: Tensor | None = None) -> Teaching | None:
            if teacher is None:
                return None
            with torch.no_grad():
                offsets = (
                    None if latents is None else teacher.offsets(latents[len(real) :], ends[len(real) :])
                )
                return Teaching(
                    teacher.solver.read(inputs[len(real) :], offsets), teacher_softmax[0], settings.alpha
                )

        whole = [sentence.tokens for sentence in sentences]
        inputs = [tokens[:-1] for tokens in whole]
        states = student.solver.read(inputs)
        weights = [solver_weights(sentence, settings) for sentence in sentences]
        writes_apart = student.has_latent or any(sentence.cue for sentence in sentences)
        if not writes_apart:  # The reconstruction from the prefix alone is in the same states.
            for sentence, own in zip(sentences, weights, strict=True):
                own += mean_over((sentence.prefix_end, sentence.utterance_end), len(sentence.tokens))
        loss = weighted_loss(states, softmax, whole, weights, teaching(inputs))
        if not writes_apart:
            return loss

        latents = None
        if student.has_latent:
            posterior, prior = student.encode(sentences, states)
            latents = posterior.draw()
            loss = loss + settings.kl_weight * beta * posterior.divergence_from(prior).sum()
        written = [prompt + utterance for prompt, utterance in writings]
        inputs = [tokens[:-1] for tokens in written]
        states = student.solver.read(inputs, None if latents is None else student.offsets(latents, ends))
        weights = [
            mean_over((end, len(tokens)), len(tokens)) for end, tokens in zip(ends, written, strict=True)
        ]
        return loss + weighted_loss(states, softmax, written, weights, teaching(inputs, latents))
