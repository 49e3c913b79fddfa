"""A quadratic pull towards the last lesson's weights, which `ewc` and `mas` each weight in their own way."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor

from everlearn.examples import Example
from everlearn.method import Material, State
from everlearn.pretrained import Pretrained
from everlearn.training.networks import as_arrays, learned_weights
from everlearn.understanding.language.prompts import Sentence
from everlearn.understanding.language.settings import Share, SolverSettings
from everlearn.understanding.language.solver import Solver


class AnchorSettings(SolverSettings):
    strength: NonNegativeFloat = 1.0
    decay: Share = 1.0
    """What is left of the importance so far, when a lesson's is added."""
    importance_rows: PositiveInt = 64


def pull(
    weights: Mapping[str, Tensor],
    anchors: Mapping[str, Tensor],
    importance: Mapping[str, Tensor],
    strength: float,
) -> Tensor:
    """Has the gradient of Σ strength / 2 · importance · distance², and takes a third of its time."""
    forces = ((name, (weights[name].detach() - at).mul_(importance[name])) for name, at in anchors.items())
    return strength * torch.stack([weights[n].flatten().dot(force.flatten()) for n, force in forces]).sum()


class Anchored(Solver):
    """Also stores one importance for each weight."""

    settings_type = AnchorSettings

    def __init__(self, model: Pretrained | None, settings: Any) -> None:
        super().__init__(model, settings)
        self.importance: dict[str, Tensor] = {}

    @abstractmethod
    def watched(self, logits: Tensor, answer: Tensor) -> Tensor:
        """The number whose gradient shows what matters, from the logits of one answer's tokens."""

    @abstractmethod
    def magnitude(self, gradient: Tensor) -> Tensor: ...

    def practise(self, material: Material[Example]) -> None:
        weights = learned_weights(self.model)
        anchors = {name: weights[name].detach().clone() for name in self.importance}
        penalty = partial(pull, weights, anchors, self.importance, self.settings.strength)
        real = self.sentences(self.take_in(material))
        self.fit(self.plain_loss(real), real, material, penalty=penalty if anchors else None)
        drawn = [real[row] for row in torch.randperm(len(real))[: self.settings.importance_rows].tolist()]
        for name, added in self.importance_of(drawn, material).items():
            self.importance[name] = self.settings.decay * self.importance.get(name, 0) + added

    def importance_of(self, sentences: Sequence[Sentence], material: Material[Example]) -> dict[str, Tensor]:
        """Scaled to a mean of 1, so that `strength` means the same however well a lesson was fitted."""
        weights = learned_weights(self.model.eval())
        sums = [torch.zeros_like(weight) for weight in weights.values()]
        material.progress.start("Weighing the weights", len(sentences))
        for sentence in sentences:
            states = self.model.read([sentence.tokens[:-1]])
            logits = self.model.head(states.at(states.paths[0][sentence.answer_start - 1 :]))
            answer = torch.tensor(sentence.tokens[sentence.answer_start :], device=logits.device)
            watched = self.watched(logits, answer)
            gradients = torch.autograd.grad(watched, list(weights.values()), materialize_grads=True)
            for total, gradient in zip(sums, gradients, strict=True):
                total += self.magnitude(gradient)
            material.progress.advance()
        mean = sum(float(total.sum()) for total in sums) / sum(map(torch.numel, sums))
        return {name: total / (mean or 1) for name, total in zip(weights, sums, strict=True)}

    def state(self) -> State:
        return {**super().state(), "importance.safetensors": as_arrays(self.importance)}

    def restore(self, state: State) -> None:
        super().restore(state)
        stored = state["importance.safetensors"]
        self.importance = {
            n: torch.tensor(stored[n], device=self.model.device) for n in learned_weights(self.model)
        }
