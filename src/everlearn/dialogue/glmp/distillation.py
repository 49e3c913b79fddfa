"""The loss that TCDR, LwF and Co2L each use to stay near a teacher."""

from torch import Tensor
from torch.nn import functional


def distillation_loss(student_logits: Tensor, teacher_logits: Tensor, temperature: float) -> Tensor:
    """The mean over rows of the softened cross-entropy, with no factor for the temperature."""
    return functional.cross_entropy(student_logits / temperature, (teacher_logits / temperature).softmax(-1))
