"""The settings of every method that is built on the solver."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt

from everlearn.settings import Settings
from everlearn.training.hardware import Precision

_MIN_STEPS = 100
_MAX_EPOCHS = 40


class SolverSettings(Settings):
    fixed = frozenset({"lora_rank", "train_embeddings"})
    lasting = frozenset({"preset"})
    paper: ClassVar[Mapping[str, Any]] = {
        "batch_size": 64,
        "learning_rate": 5e-5,
        "answer_weight": 0.5,
        "dropout": True,
        "negatives": 0,
        "train_embeddings": True,
    }

    preset: Literal["fast", "paper"] = "fast"
    batch_size: PositiveInt = 16
    precision: Precision = "auto"
    dropout: bool = False
    negatives: NonNegativeInt = 1024
    train_embeddings: bool = False
    lora_rank: NonNegativeInt = 0
    sentence_weight: NonNegativeFloat = 0.25
    answer_weight: NonNegativeFloat = 2.0

    @classmethod
    def resolve(cls, given: Mapping[str, Any], remembered: Mapping[str, Any]) -> Self:
        if {**remembered, **given}.get("preset") == "paper":
            given = {key: value for key, value in cls.paper.items() if key not in remembered} | dict(given)
        return super().resolve(given, remembered)

    @property
    def peak_learning_rate(self) -> float:
        return self.learning_rate or (1e-3 if self.lora_rank else 3e-4)

    def epochs_for(self, steps_per_epoch: int, has_slots: bool) -> int:
        if self.epochs:
            return self.epochs
        if self.preset == "paper":
            return 10 if has_slots else 5
        return min(_MAX_EPOCHS, max(6 if has_slots else 4, math.ceil(_MIN_STEPS / steps_per_epoch)))
