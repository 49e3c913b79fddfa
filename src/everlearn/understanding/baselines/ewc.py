"""Online EWC (Kirkpatrick et al., 2017; Schwarz et al., 2018): hold the weights that answers depend on."""

from torch import Tensor
from torch.nn import functional

from everlearn.understanding.language.anchoring import Anchored


class Ewc(Anchored):
    """Importance is the diagonal of the empirical Fisher matrix, summed over lessons."""

    def watched(self, logits: Tensor, answer: Tensor) -> Tensor:
        return functional.cross_entropy(logits, answer, reduction="sum")

    def magnitude(self, gradient: Tensor) -> Tensor:
        return gradient.square()
