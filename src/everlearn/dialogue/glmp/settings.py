"""The settings of GLMP, and of the methods that give it a buffer."""

from typing import Annotated

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from everlearn.dialogue.settings import DialogueSettings
from everlearn.training.hardware import Precision

Share = Annotated[float, Field(ge=0, lt=1)]
Chance = Annotated[float, Field(ge=0, le=1)]

_FEWEST_KEPT = 200
_SHARE_KEPT = 0.2


class GlmpSettings(DialogueSettings):
    fixed = frozenset({"width", "hops"})
    lasting = DialogueSettings.lasting | {"record_mask"}

    width: Annotated[int, Field(gt=0, le=2048)] = 128
    hops: Annotated[int, Field(gt=0, le=16)] = 3
    dropout: Share = 0.2
    word_dropout: Share = 0.05
    teacher_forcing: Chance = 0.5
    max_epochs: PositiveInt = 200
    """With `patience`, ends training unless `epochs` is set."""
    patience: PositiveInt = 20
    lowest_rate: PositiveFloat = 5e-4
    """The learning rate halves after two epochs without gain, down to this."""
    record_mask: bool = False
    precision: Precision = "auto"
    """Of the large products in training. Replies are always made in float32."""


class BufferSettings(GlmpSettings):
    lasting = GlmpSettings.lasting | {"buffer"}

    buffer: NonNegativeInt | None = None
    """Turns kept from each lesson to a skill."""
    buffer_share: Share = 0.25
    """Of each batch."""

    def turns_to_keep(self, taught: int) -> int:
        return max(_FEWEST_KEPT, round(_SHARE_KEPT * taught)) if self.buffer is None else self.buffer
