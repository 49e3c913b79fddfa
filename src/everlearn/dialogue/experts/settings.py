"""The settings of experts. `epochs`, `batch_size` and `learning_rate` are the ranker's."""

import math
from typing import Annotated

from pydantic import Field

from everlearn.dialogue.settings import DialogueSettings
from everlearn.training.small_network import Schedule

_USUAL = Schedule(steps=400, batch_size=32, learning_rate=4e-3)
_USUAL_EPOCHS = 10


class ExpertSettings(DialogueSettings):
    lasting = DialogueSettings.lasting | {"turns"}

    batch_size: Annotated[int, Field(gt=0, le=1024)] | None = None
    learning_rate: Annotated[float, Field(gt=0, le=1)] | None = None
    turns: Annotated[int, Field(gt=0, le=30_000)] = 8000
    """The most that one expert keeps. Its memory grows with the square of this."""

    def schedule(self, turns: int) -> Schedule:
        batch_size = self.batch_size or _USUAL.batch_size
        steps = math.ceil((self.epochs or _USUAL_EPOCHS) * turns / batch_size)
        steps = steps if self.epochs else max(steps, _USUAL.steps)
        return Schedule(steps, batch_size, self.learning_rate or _USUAL.learning_rate)
