"""Memory-aware synapses (Aljundi et al., 2018): hold the weights that the output is most sensitive to."""

from torch import Tensor

from everlearn.understanding.language.anchoring import Anchored


class Mas(Anchored):
    """Importance is the mean absolute gradient of the logits' squared norm, summed over lessons."""

    def watched(self, logits: Tensor, answer: Tensor) -> Tensor:
        return logits.square().sum(-1).mean()

    def magnitude(self, gradient: Tensor) -> Tensor:
        return gradient.abs()
