"""The chances that a best guess is right, that another intent is, and that none is.

The weights in gate.json are the same for every bot. `python -m benchmarks.fit_gate` fits them on
small and large bots made from the public corpora's training and validation rows.
"""

import json
from functools import cache
from importlib import resources

import numpy as np

from everlearn.training.small_network import Network, softmax


@cache
def _gate() -> Network:
    weights = json.loads(resources.files(__package__).joinpath("gate.json").read_bytes())
    return Network.from_arrays({name: np.array(values) for name, values in weights.items()})


def outcomes(signals: np.ndarray) -> np.ndarray:
    return softmax(_gate().logits(signals))
