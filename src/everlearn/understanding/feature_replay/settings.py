"""The settings of feature-replay."""

import math
from typing import Annotated

from pydantic import Field

from everlearn.settings import Settings
from everlearn.training.small_network import Schedule

_LARGEST_BATCH = 8192


class ReplaySettings(Settings):
    lasting = frozenset({"refusal"})

    batch_size: Annotated[int, Field(gt=0, le=_LARGEST_BATCH)] | None = None
    learning_rate: Annotated[float, Field(gt=0, le=1)] | None = None
    refusal: Annotated[float, Field(ge=0, le=1)] = 0.5

    def schedule(self, rows: float, usual: Schedule, usual_epochs: int) -> Schedule:
        """`rows` make an epoch. Unless the user sets the epochs, there are at least the usual steps."""
        batch_size = self.batch_size or usual.batch_size
        steps = math.ceil((self.epochs or usual_epochs) * rows / batch_size)
        steps = steps if self.epochs else max(steps, usual.steps)
        return Schedule(steps, batch_size, self.learning_rate or usual.learning_rate)
