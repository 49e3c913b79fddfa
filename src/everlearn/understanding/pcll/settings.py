"""PCLL's settings, and how many pseudo examples a lesson gets."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from everlearn.understanding.language.settings import SolverSettings

Share = Annotated[float, Field(ge=0, le=1)]

_PAPER_GAMMA = 0.2
_MIN_PSEUDO_IN_ALL = 900
_MIN_PSEUDO_FOR_A_TASK = 200
_MIN_PSEUDO_FOR_A_LABEL = 12


class PcllSettings(SolverSettings):
    fixed = SolverSettings.fixed | {"shared_encoder", "latent_size", "latent_at"}
    paper: ClassVar[Mapping[str, Any]] = {
        **SolverSettings.paper,
        "gamma": _PAPER_GAMMA,
        "shared_encoder": False,
        "latent_at": "prefix",
        "balance": False,
        "deduplicate": False,
        "min_confidence": 0.0,
        "temperature": 1.0,
    }

    gamma: NonNegativeFloat | None = None
    replay: PositiveFloat | None = None
    alpha: Share = 0.5
    kl_weight: NonNegativeFloat = 0.01
    latent_size: PositiveInt = 128
    latent_at: Literal["prefix", "quote"] = "quote"
    shared_encoder: bool = True
    top_k: PositiveInt = 20
    temperature: PositiveFloat = 0.8
    balance: bool = True
    deduplicate: bool = True
    min_confidence: Share = 0.5

    def pseudo_counts(self, real: int, labels_by_task: list[int]) -> list[int]:
        """How many pseudo examples to write for each old task."""
        total = math.ceil((_PAPER_GAMMA if self.gamma is None else self.gamma) * real)
        tasks = len(labels_by_task)
        even = [total // tasks + (index < total % tasks) for index in range(tasks)]
        if self.gamma is not None:
            return even
        floor = max(_MIN_PSEUDO_FOR_A_TASK, _MIN_PSEUDO_IN_ALL // tasks)
        by_labels = [_MIN_PSEUDO_FOR_A_LABEL * labels for labels in labels_by_task]
        return [max(floor, *counts) for counts in zip(even, by_labels, strict=True)]

    def pseudo_batch_size(self, real: int, pseudo: int) -> int:
        """Unless told otherwise, an epoch goes once through the pseudo examples, as in the paper."""
        share = self.replay or (pseudo / real if self.gamma is not None else min(1.0, pseudo / real))
        return max(1, round(share * self.batch_size))
