"""TCDR (Xu, Yang and Geng, 2023): a buffer, token-level distillation, and two losses on representations."""

from typing import Literal

import torch
from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor
from torch.nn import functional

from everlearn.dialogue.glmp.buffer import Buffered
from everlearn.dialogue.glmp.distillation import distillation_loss
from everlearn.dialogue.glmp.network import Output, glmp_loss, run
from everlearn.dialogue.glmp.settings import BufferSettings, Chance
from everlearn.dialogue.glmp.task import Drawn, Task
from everlearn.dialogue.glmp.weights import Weights, copied, table_names


class TcdrSettings(BufferSettings):
    alpha: NonNegativeFloat = 0.1
    """The weight of token-level distillation."""
    beta: NonNegativeFloat = 1.0
    """The weight of the contrastive loss."""
    gamma: NonNegativeFloat = 0.1
    """The weight of the similarity loss."""
    tau: PositiveFloat = 2.0
    rho: PositiveFloat = 1.0
    momentum: Chance = 1.0
    """The student's share in each update of the teacher's new rows. 0 switches the update off."""
    distil_over: Literal["all", "old"] = "all"
    representation: Literal["start", "joined"] = "start"
    unit_length: bool = False


def contrastive_loss(anchors: Tensor, positives: Tensor, negatives: Tensor, temperature: float) -> Tensor:
    # Raw products can be large, so they are summed in full precision.
    logits = torch.cat([(anchors * positives).sum(1, keepdim=True), (anchors[:, None] * negatives).sum(2)], 1)
    logits = logits / temperature
    return -logits.log_softmax(1)[:, 0].mean()


def similarity_loss(student: Tensor, teacher: Tensor, samples: int) -> Tensor:
    """Summed over positions, and averaged over samples."""
    return (1 - functional.cosine_similarity(student, teacher)).sum() / samples


def momentum_update(teacher: Weights, student: Weights, old_words: int, momentum: float) -> None:
    for name in table_names(student):
        teacher[name][old_words:].lerp_(student[name][old_words:], momentum)


class Tcdr(Buffered):
    settings_type = TcdrSettings

    def train(self, task: Task) -> None:
        self.add_buffer(task)
        if not task.old_words or not (self.settings.alpha or self.settings.beta or self.settings.gamma):
            super().train(task)
            return
        teacher = copied(self.weights)
        task.fit(
            self.objective(
                lambda drawn: self.loss(task, drawn, teacher),
                after_step=lambda: momentum_update(
                    teacher, self.weights, task.old_words, self.settings.momentum
                ),
            )
        )

    def loss(self, task: Task, drawn: Drawn, teacher: Weights) -> Tensor:
        settings, batch = self.settings, drawn.batch
        own = task.forward(self.weights, batch, with_last_query=True)
        # The teacher gets the student's dropped words and decoder inputs, so that positions line up.
        taught = run(teacher, batch, own.inputs, with_last_query=True)
        assert own.last_query is not None
        assert taught.last_query is not None
        loss = glmp_loss(own, batch) + settings.gamma * similarity_loss(
            own.last_query, taught.last_query, len(batch)
        )
        if settings.alpha:
            logits = own.sketch_logits, taught.sketch_logits
            if settings.distil_over == "old":
                logits = logits[0][:, : task.old_words], logits[1][:, : task.old_words]
            loss = loss + settings.alpha * distillation_loss(*logits, settings.tau)
        if drawn.replayed:
            current, replayed = self._global(own).split([len(batch) - drawn.replayed, drawn.replayed])
            anchors = self._global(taught)[len(current) :]
            loss = loss + settings.beta * contrastive_loss(anchors, replayed, current, settings.rho)
        return loss

    def _global(self, output: Output) -> Tensor:
        vectors = output.memory.start if self.settings.representation == "start" else output.memory.summary
        return functional.normalize(vectors) if self.settings.unit_length else vectors
