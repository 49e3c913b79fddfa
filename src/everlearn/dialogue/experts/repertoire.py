"""Choosing what to say: the sketch that best fits the forecast, among those that would be true."""

from functools import cached_property

import numpy as np

from everlearn.dialogue.experts.evidence import Evidence
from everlearn.dialogue.experts.filling import Filler
from everlearn.dialogue.experts.forecast import Expected
from everlearn.dialogue.experts.sketch import Gap, sources_of, sources_stated

_NEAR_ENOUGH = 0.5
"""Of the best fit in wording. A reply that fits less answers some other question."""
_AS_GOOD = 0.75
_LENGTH_POWER = 8
_RECALL_WEIGHT = 0.5


class Repertoire(Evidence):
    def reply(self, expected: Expected, sizes: np.ndarray, filler: Filler) -> str | None:
        """None if nothing true comes near what the forecast calls for."""
        # A mean that leans to the longer of the two, so that neither a curt nor a rambling reply wins.
        ratios = sizes.astype(float) / expected.size
        lengths = expected.size * ((1 + ratios**_LENGTH_POWER) / 2) ** (1 / _LENGTH_POWER)
        wording = (expected.overlaps / lengths).clip(0) + 1e-6
        right = self._stated @ filler.chances_of_being_right(self._sources, expected.sources)
        facts = 2 * right / (self._stated.sum(1) + _RECALL_WEIGHT * expected.sources.sum() + 1e-6)
        # Facts choose between replies that fit. They must not make "You're welcome" lose to an address.
        scores = wording + facts * (wording >= _AS_GOOD * wording.max())

        best, best_score, row = None, 0.0, filler.rows[0] if filler.rows else None
        fitting = np.flatnonzero(wording >= _NEAR_ENOUGH * wording.max())
        for number in fitting[np.argsort(-scores[fitting], kind="stable")].tolist():
            if scores[number] <= best_score:
                break
            if (values := filler.values(self.sketches[number])) is not None:
                score = scores[number] * self.trust(number, filler.situation, row)
                if score > best_score:
                    best, best_score = self.sketches[number].filled(values), score
        return best

    @cached_property
    def _sources(self) -> list[Gap]:
        return sources_of(self.sketches)

    @cached_property
    def _stated(self) -> np.ndarray:
        return sources_stated(self.sketches)
