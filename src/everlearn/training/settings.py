"""The settings of every method that fine-tunes a Transformers model on intents and slots."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

from pydantic import PositiveInt

from everlearn.settings import Settings
from everlearn.training.hardware import Precision

_MIN_STEPS = 100
_MAX_EPOCHS = 40


class TrainingSettings(Settings):
    lasting = frozenset({"preset"})
    paper: ClassVar[Mapping[str, Any]] = {"batch_size": 64, "dropout": True}

    preset: Literal["fast", "paper"] = "fast"
    batch_size: PositiveInt = 16
    precision: Precision = "auto"
    dropout: bool = False

    @classmethod
    def resolve(cls, given: Mapping[str, Any], remembered: Mapping[str, Any]) -> Self:
        if {**remembered, **given}.get("preset") == "paper":
            given = {key: value for key, value in cls.paper.items() if key not in remembered} | dict(given)
        return super().resolve(given, remembered)

    def planned_replay(self, real: int, labels_by_task: list[int]) -> float:
        """Replayed rows for each real one, in a lesson that follows these tasks."""
        return 0

    def planned_writing(self, real: int, labels_by_task: list[int]) -> int:
        """The pseudo examples that such a lesson writes first."""
        return 0

    def steps_in_an_epoch(self, rows: int) -> int:
        return math.ceil(rows / self.batch_size)

    def steps_for(self, rows: int, has_slots: bool) -> int:
        per_epoch = self.steps_in_an_epoch(rows)
        if self.preset == "paper":
            epochs = 10 if has_slots else 5
        else:
            epochs = min(_MAX_EPOCHS, max(6 if has_slots else 4, math.ceil(_MIN_STEPS / per_epoch)))
        return per_epoch * (self.epochs or epochs)
