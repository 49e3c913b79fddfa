"""PCLL's settings, its ablations among them."""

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
    balance: bool = True
    deduplicate: bool = True
    min_confidence: Share = 0.5
