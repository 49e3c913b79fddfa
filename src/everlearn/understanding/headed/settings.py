"""The settings of `hat` and `ctr`."""

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from everlearn.training.settings import TrainingSettings


class GateSettings(TrainingSettings):
    fixed = frozenset({"units"})

    learning_rate: PositiveFloat = 2e-3
    units: PositiveInt = 256
    """In each layer, for all skills together."""
    sparsity: NonNegativeFloat = 0.1
    """The cost of taking every free unit."""
