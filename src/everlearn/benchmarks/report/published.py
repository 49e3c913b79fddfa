"""The figures of Zhao et al. (2022) and Xu et al. (2023), under the settings that give them here."""

import json
from collections.abc import Mapping
from functools import cache
from importlib import resources
from typing import Any

# What PCLL's studies vary, at the values of its main result.
_UNVARIED = {
    "gamma": 0.2,
    "template": 1,
    "latent_size": 128,
    "alpha": 0.5,
    "skill_name": True,
    "soft_prefix": 0,
    "soft_postfix": 0,
}
DIST_N = {
    "real": (0.400, 0.797, 0.926, 0.972),
    "pcll": (0.284, 0.657, 0.837, 0.922),
    "lamol-t": (0.176, 0.473, 0.684, 0.809),
    "lamol-g": (0.060, 0.247, 0.449, 0.618),
}


@cache
def published_rows() -> list[dict[str, Any]]:
    return json.loads(resources.files(__package__).joinpath("published.json").read_bytes())


def published(stream: str, method: str, given: Mapping[str, Any]) -> Mapping[str, Any]:
    """Empty where the paper has no such row."""
    varied = {k: v for k, v in given.items() if method == "pcll" and v != _UNVARIED.get(k, v)}
    if len(varied) > 1:  # Beside another study, `gamma` only suits the replay to a smaller size.
        varied.pop("gamma", None)
    wanted = (stream, method, varied)
    return next((row for row in published_rows() if (row["stream"], row["method"], row["set"]) == wanted), {})
