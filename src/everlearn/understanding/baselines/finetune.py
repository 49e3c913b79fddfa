"""Fine-tuning on each lesson in turn with no protection: the forgetting that other methods prevent."""

from everlearn.understanding.language.solver import Solver


class Finetune(Solver):
    """The plain solver. It stores its weights, and the names of its skills and labels."""
