"""Co2L (Cha, Lee and Shin, 2021): an asymmetric contrastive loss, and distilled relations between views."""

from typing import Any

import torch
from pydantic import NonNegativeFloat
from torch import Tensor
from torch.nn import functional

from everlearn.dialogue.glmp.buffer import Buffered
from everlearn.dialogue.glmp.network import glmp_loss, read
from everlearn.dialogue.glmp.settings import BufferSettings
from everlearn.dialogue.glmp.task import Drawn, Task
from everlearn.dialogue.glmp.weights import Weights, copied
from everlearn.method import State
from everlearn.pretrained import Pretrained
from everlearn.training.networks import as_arrays

_HEAD_WIDTH = 128
_CONTRAST_TEMPERATURE = 0.5
_TEACHER_TEMPERATURE = 0.01
_STUDENT_TEMPERATURE = 0.2


class Co2lSettings(BufferSettings):
    contrast: NonNegativeFloat = 1.0
    relation: NonNegativeFloat = 1.0


def _log_relations(features: Tensor, temperature: float) -> Tensor:
    """For each view, a log-softmax over the other views. Its own place holds 0."""
    own = torch.eye(len(features), dtype=torch.bool, device=features.device)
    cosines = (features[:, None] * features).sum(2)  # In full precision, for so low a temperature.
    return (cosines / temperature).masked_fill(own, -torch.inf).log_softmax(1).masked_fill(own, 0)


def asymmetric_contrastive_loss(features: Tensor, replayed: int) -> Tensor:
    """A sample's two views lie side by side. The last `replayed` views are only negatives."""
    anchors = torch.arange(len(features) - replayed, device=features.device)
    return -_log_relations(features, _CONTRAST_TEMPERATURE)[anchors, anchors ^ 1].sum() / len(features)


def relation_distillation_loss(student: Tensor, teacher: Tensor) -> Tensor:
    targets = _log_relations(teacher, _TEACHER_TEMPERATURE).exp()
    return -(targets * _log_relations(student, _STUDENT_TEMPERATURE)).sum() / len(student)


def _project(head: Weights, vectors: Tensor) -> Tensor:
    hidden = functional.linear(vectors, head["0.weight"], head["0.bias"]).relu()
    return functional.normalize(functional.linear(hidden, head["1.weight"], head["1.bias"]).float())


class Co2l(Buffered):
    settings_type = Co2lSettings

    def __init__(self, model: Pretrained | None, settings: Any) -> None:
        super().__init__(model, settings)
        self._head: Weights = {}

    def train(self, task: Task) -> None:
        self.add_buffer(task)
        task.views = 2
        if not self._head:
            layers = (torch.nn.Linear(inputs, _HEAD_WIDTH) for inputs in (self.settings.width, _HEAD_WIDTH))
            self._head = self.on_device(torch.nn.Sequential(*layers).state_dict())
        teacher, teacher_head = copied(self.weights), copied(self._head)

        def loss(drawn: Drawn) -> Tensor:
            own = task.forward(self.weights, drawn.batch)
            features = _project(self._head, own.memory.start)
            total = glmp_loss(own, drawn.batch)
            total = total + self.settings.contrast * asymmetric_contrastive_loss(features, drawn.replayed)
            if task.old_words:
                taught = _project(teacher_head, read(teacher, drawn.batch.within(task.old_words)).start)
                total = total + self.settings.relation * relation_distillation_loss(features, taught)
            return total

        task.fit(self.objective(loss, extra=list(self._head.values())))

    def state(self) -> State:
        return {**super().state(), "head.safetensors": as_arrays(self._head)}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._head = self.on_device(state["head.safetensors"])
