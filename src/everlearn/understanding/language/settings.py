"""The settings of every method that is built on the solver, and of those that write their own examples."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from everlearn.training.settings import TrainingSettings

Share = Annotated[float, Field(ge=0, le=1)]

_PAPER_GAMMA = 0.2
_MIN_PSEUDO_IN_ALL = 900
_MIN_PSEUDO_FOR_A_TASK = 200
_MIN_PSEUDO_FOR_A_LABEL = 12


class SolverSettings(TrainingSettings):
    fixed = frozenset({"lora_rank", "train_embeddings", "template"})
    paper: ClassVar[Mapping[str, Any]] = {
        **TrainingSettings.paper,
        "learning_rate": 5e-5,
        "answer_weight": 0.5,
        "negatives": 0,
        "train_embeddings": True,
    }

    negatives: NonNegativeInt = 1024
    train_embeddings: bool = False
    lora_rank: NonNegativeInt = 0
    template: Annotated[int, Field(ge=1, le=5)] = 1
    sentence_weight: NonNegativeFloat = 0.25
    answer_weight: NonNegativeFloat = 2.0

    @property
    def peak_learning_rate(self) -> float:
        return self.learning_rate or (1e-3 if self.lora_rank else 3e-4)

    def replay_size(self, real: int, replayed: int) -> int:
        """The replayed rows in a step."""
        return max(1, round(self.replay_share(real, replayed) * self.batch_size))

    def replay_share(self, real: int, replayed: int) -> float:
        """Replayed rows for each real one. An epoch goes once through them, as in the paper."""
        return replayed / real


class WriterSettings(SolverSettings):
    paper: ClassVar[Mapping[str, Any]] = {**SolverSettings.paper, "gamma": _PAPER_GAMMA, "temperature": 1.0}

    gamma: NonNegativeFloat | None = None
    replay: PositiveFloat | None = None
    top_k: PositiveInt = 20
    temperature: PositiveFloat = 0.8

    def pseudo_counts(self, real: int, labels_by_task: list[int]) -> list[int]:
        """How many pseudo examples to write for each old task."""
        total = math.ceil((_PAPER_GAMMA if self.gamma is None else self.gamma) * real)
        tasks = len(labels_by_task)
        shares = self.shared_out(total, labels_by_task)
        if self.gamma is not None or not tasks:
            return shares
        floor = max(_MIN_PSEUDO_FOR_A_TASK, _MIN_PSEUDO_IN_ALL // tasks)
        by_labels = [_MIN_PSEUDO_FOR_A_LABEL * labels for labels in labels_by_task]
        return [max(floor, *counts) for counts in zip(shares, by_labels, strict=True)]

    def shared_out(self, total: int, labels_by_task: list[int]) -> list[int]:
        tasks = len(labels_by_task)
        return [total // tasks + (index < total % tasks) for index in range(tasks)]

    def replay_share(self, real: int, replayed: int) -> float:
        return self.replay or (min(real, replayed) if self.gamma is None else replayed) / real

    def planned_replay(self, real: int, labels_by_task: list[int]) -> float:
        return self.replay_share(real, self.planned_writing(real, labels_by_task))

    def planned_writing(self, real: int, labels_by_task: list[int]) -> int:
        return sum(self.pseudo_counts(real, labels_by_task))
