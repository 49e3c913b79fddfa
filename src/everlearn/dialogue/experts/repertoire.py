"""Choosing what to say: the sketch that best fits the forecast, among those that would be true."""

from functools import cached_property
from itertools import takewhile

import numpy as np

from everlearn.dialogue.experts.evidence import Evidence
from everlearn.dialogue.experts.filling import Filler
from everlearn.dialogue.experts.forecast import Expected, variety
from everlearn.dialogue.experts.sketch import Gap, sources_of, sources_stated

_NEAR_ENOUGH = 0.35
"""Of the way from a sketch's usual fit to the best. One that fits less answers some other question."""
_FEWEST_FOR_A_USUAL_FIT = 7
_AS_GOOD = 0.75
_WEIGHT_OF_FACTS = 4.0
_RECALL_WEIGHT = 0.5


class Repertoire(Evidence):
    def reply(self, expected: Expected, sizes: np.ndarray, filler: Filler) -> str | None:
        """None if nothing true comes near what the forecast calls for."""
        latitude = variety(len(self.sketches))
        likeness_in_length = np.minimum(sizes / expected.size, expected.size / sizes) ** (latitude / 2)
        wording = expected.overlaps.clip(1e-6) * likeness_in_length
        row = filler.rows[0] if filler.rows else None
        categories = filler.situation.categories(row)
        for number in takewhile(lambda n: self.gives_way(n, categories), np.argsort(-wording).tolist()):
            wording[number] *= 1e-3
        wording /= wording.max()
        right = self._stated @ filler.chances_of_being_right(self._sources, expected.sources)
        facts = 2 * right / (self._stated.sum(1) + _RECALL_WEIGHT * expected.sources.sum() + 1e-6)
        # Facts choose between replies that fit. They must not make "You're welcome" lose to an address.
        scores = wording + latitude * _WEIGHT_OF_FACTS * facts * (wording >= _AS_GOOD)

        best, best_score = None, 0.0
        usual = np.median(wording) if len(wording) >= _FEWEST_FOR_A_USUAL_FIT else 0.0
        fitting = np.flatnonzero(wording >= usual + _NEAR_ENOUGH * (1 - usual))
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
