"""What every way of learning provides, whether it understands utterances or holds dialogues."""

from __future__ import annotations

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from everlearn.errors import UsageError, import_extra
from everlearn.progress import SILENT, Progress

if TYPE_CHECKING:
    from everlearn.catalog import Edit
    from everlearn.lesson import Estimates
    from everlearn.pretrained import Pretrained
    from everlearn.settings import Settings

logger = logging.getLogger(__name__)

type State = Mapping[str, Any]
"""File names to contents: JSON data under `*.json`, a dict of arrays under `*.safetensors`."""

Role = Literal["understanding", "dialogue"]
ROLES: tuple[Role, ...] = ("understanding", "dialogue")

# Named by path within their role's package, so that a bot imports only the methods that it uses.
METHODS: dict[str, tuple[Role, str]] = {
    "feature-replay": ("understanding", "feature_replay.method:FeatureReplay"),
    "pcll": ("understanding", "pcll.method:Pcll"),
    "finetune": ("understanding", "baselines.finetune:Finetune"),
    "ewc": ("understanding", "baselines.ewc:Ewc"),
    "mas": ("understanding", "baselines.mas:Mas"),
    "lamol-g": ("understanding", "baselines.lamol_g:LamolG"),
    "lamol-t": ("understanding", "baselines.lamol_t:LamolT"),
    "l2kd": ("understanding", "baselines.l2kd:L2kd"),
    "er": ("understanding", "baselines.er:Er"),
    "hat": ("understanding", "baselines.hat:Hat"),
    "ctr": ("understanding", "baselines.ctr:Ctr"),
    "adapter": ("understanding", "baselines.adapter:Adapter"),
    "multi": ("understanding", "baselines.multi:Multi"),
    "experts": ("dialogue", "experts.method:Experts"),
    "tcdr": ("dialogue", "tcdr:Tcdr"),
    "glmp": ("dialogue", "glmp.method:Glmp"),
    "lwf": ("dialogue", "baselines.lwf:Lwf"),
    "ucl": ("dialogue", "baselines.ucl:Ucl"),
    "co2l": ("dialogue", "baselines.co2l:Co2l"),
    "tpem-cil": ("dialogue", "baselines.tpem:Tpem"),
    "replay": ("dialogue", "baselines.replay:Replay"),
    "joint": ("dialogue", "baselines.joint:Joint"),
}
DEFAULT_METHODS: dict[Role, str] = {"understanding": "feature-replay", "dialogue": "experts"}
_MAX_SEED = 2**32 - 1
_LIGHTER_MODELS = {
    "openai-community/gpt2": "distilbert/distilgpt2",
    "google-bert/bert-base-uncased": "distilbert/distilbert-base-uncased",
}


@dataclass(frozen=True)
class Material[Row]:
    """One lesson's rows, by skill. A method sees no other text, unless it keeps a buffer."""

    skills: Mapping[str, Sequence[Row]]
    seed: int = 0
    progress: Progress = SILENT
    warn: Callable[[str], None] = field(default=logger.warning)
    validation: Sequence[Row] = ()
    """Rows of the same skills that a method may choose its best epoch on, and never learns from."""


class Method[Row](ABC):
    """Learns in memory. The bot stores what `state` returns and later hands it to `restore`."""

    role: ClassVar[Role]
    settings_type: ClassVar[type[Settings]]
    default_model: ClassVar[str | None]
    """The pretrained model to build on, or None for a method that starts from nothing."""
    starts_afresh: ClassVar[bool] = False
    """Whether each lesson learns everything again from nothing, so that a stream is best taught at once."""

    @abstractmethod
    def __init__(self, model: Pretrained | None, settings: Any) -> None:
        """Start with no skills. `settings` is a `settings_type`."""

    @abstractmethod
    def learn(self, material: Material[Row]) -> Estimates | None:
        """Add the rows to their skills, which may or may not exist. Say how it went, if that is cheap."""

    @abstractmethod
    def edit(self, edit: Edit) -> None:
        """Rename a skill, intent or slot, or never answer with it again. `--replace` forgets, then learns."""

    @abstractmethod
    def state(self) -> State:
        """Everything learned. Files whose contents did not change are shared between versions."""

    @abstractmethod
    def restore(self, state: State) -> None:
        """Take up where `state` left off."""


def check_seed(seed: int) -> None:
    if not 0 <= seed <= _MAX_SEED:
        raise UsageError(f"The seed must be from 0 to {_MAX_SEED}.")


def role_of(name: str) -> Role:
    return METHODS[name][0] if name in METHODS else method_type(name).role


def method_type(name: str) -> type[Method[Any]]:
    if name not in METHODS:
        from everlearn.own_methods import own_method

        return own_method(name)
    role, path = METHODS[name]
    module, _, class_name = path.partition(":")
    return getattr(import_extra(f"everlearn.{role}.{module}", "papers"), class_name)


def small_model(method: str) -> str | None:
    """A method's default model, or a lighter one of its family where that is slow on a laptop."""
    default = method_type(method).default_model
    return default and _LIGHTER_MODELS.get(default, default)
