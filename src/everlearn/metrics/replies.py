"""How well replies match the right ones: BLEU, and the F1 of the entities that they state."""

import math
from collections import Counter
from collections.abc import Container, Iterator, Sequence, Set
from dataclasses import dataclass
from statistics import fmean, geometric_mean

from everlearn.metrics.answers import Tally, micro

_LONGEST_GRAM = 4


@dataclass(frozen=True)
class ReplyScores:
    turns: int
    bleu: float
    entity_f1: float | None
    """The mean over the turns whose right reply states an entity, or None if there are none."""
    entity_f1_micro: float | None

    def scores(self) -> dict[str, float | None]:
        scores = {"bleu": self.bleu, "entity_f1": self.entity_f1, "entity_f1_micro": self.entity_f1_micro}
        return {name: None if score is None else round(score, 2) for name, score in scores.items()}


def grams(tokens: Sequence[str], size: int) -> Iterator[tuple[str, ...]]:
    return zip(*(tokens[start:] for start in range(size)), strict=False)


def bleu(hypotheses: Sequence[Sequence[str]], references: Sequence[Sequence[str]]) -> float:
    """Corpus BLEU-4 as Moses computes it: one reference, and no smoothing."""
    precisions = []
    for size in range(1, _LONGEST_GRAM + 1):
        matched = total = 0
        for hypothesis, reference in zip(hypotheses, references, strict=True):
            written = Counter(grams(hypothesis, size))
            matched += (written & Counter(grams(reference, size))).total()
            total += written.total()
        if not matched:
            return 0.0
        precisions.append(matched / total)
    brevity = math.exp(min(0.0, 1 - sum(map(len, references)) / sum(map(len, hypotheses))))
    return 100 * brevity * geometric_mean(precisions)


def tally_entities(gold: Set[str], tokens: Sequence[str], entities: Container[str]) -> Tally:
    """A token that is not in `gold` counts against the reply if it is among the `entities`."""
    stated = {token for token in tokens if token in gold or token in entities}
    return Tally(len(stated & gold), len(stated), len(gold))


def score_replies(
    hypotheses: Sequence[Sequence[str]], references: Sequence[Sequence[str]], tallies: Sequence[Tally]
) -> ReplyScores:
    scored = [tally for tally in tallies if tally.expected]
    macro, pooled = (fmean(tally.f1 for tally in scored), micro(scored).f1) if scored else (None, None)
    return ReplyScores(len(references), bleu(hypotheses, references), macro, pooled)
