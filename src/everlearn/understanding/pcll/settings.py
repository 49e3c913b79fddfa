"""PCLL's settings, its ablations among them."""

import operator
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt

from everlearn.understanding.language.settings import Share, WriterSettings


class PcllSettings(WriterSettings):
    fixed = WriterSettings.fixed | {
        "shared_encoder",
        "latent_size",
        "latent_at",
        "skill_name",
        "soft_prefix",
        "soft_postfix",
    }
    lasting = WriterSettings.lasting | {"by_label"}
    paper: ClassVar[Mapping[str, Any]] = {
        **WriterSettings.paper,
        "shared_encoder": False,
        "latent_at": "prefix",
        "balance": False,
        "deduplicate": False,
        "min_confidence": 0.0,
    }

    alpha: Share = 0.5
    kl_weight: NonNegativeFloat = 0.01
    latent_size: NonNegativeInt = 128
    latent_at: Literal["prefix", "quote"] = "quote"
    shared_encoder: bool = True
    skill_name: bool = True
    # With the longest utterance, the longest of both still leave room for an answer.
    soft_prefix: Annotated[int, Field(ge=0, le=100)] = 0
    soft_postfix: Annotated[int, Field(ge=0, le=50)] = 0
    by_label: bool = False
    balance: bool = True
    deduplicate: bool = True
    min_confidence: Share = 0.5

    def shared_out(self, total: int, labels_by_task: list[int]) -> list[int]:
        """By label, half goes evenly to the tasks and half evenly to all their labels."""
        if not self.by_label:
            return super().shared_out(total, labels_by_task)
        in_all = max(1, sum(labels_by_task))
        for_labels = [total // 2 * labels // in_all for labels in labels_by_task]
        for_tasks = super().shared_out(total - sum(for_labels), labels_by_task)
        return list(map(operator.add, for_labels, for_tasks, strict=True))
