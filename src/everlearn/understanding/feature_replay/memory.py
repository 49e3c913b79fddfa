"""What is kept of each intent in place of its examples."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from everlearn.understanding.feature_replay.cloud import Cloud
from everlearn.words import likeness


class Label(NamedTuple):
    skill: str
    intent: str | None
    """None stands for the skill's out-of-scope examples."""


def key_of(text: str) -> int:
    """A hash by which a taught text is known again."""
    return int.from_bytes(hashlib.blake2b(likeness(text).encode(), digest_size=8).digest(), signed=True)


def pairs_array(mapping: Mapping[int, int]) -> np.ndarray:
    return np.array(list(mapping.items()), np.int64).reshape(-1, 2)


@dataclass(frozen=True)
class Memory:
    cloud: Cloud
    taught: Mapping[int, int]
    """The key of each text, and the number of the last lesson that gave it this intent."""
    nudged: np.ndarray | None = None
    """Its output's weights and bias, if corrections have moved them since the whole network was trained."""

    def arrays(self) -> dict[str, np.ndarray]:
        nudged = {} if self.nudged is None else {"nudged": self.nudged}
        return self.cloud.arrays() | {"taught": pairs_array(self.taught)} | nudged

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Memory:
        return cls(Cloud.from_arrays(arrays), dict(arrays["taught"].tolist()), arrays.get("nudged"))
