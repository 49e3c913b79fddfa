"""How well predicted intents and slots match the right ones."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from everlearn.examples import Slot, SlotValue

type Span = Slot | SlotValue
type Labelled = Collection[tuple[str, Hashable]]
"""One utterance's items, each a name and what tells it from others of that name."""


@dataclass(frozen=True)
class Tally:
    right: int
    predicted: int
    expected: int

    @property
    def precision(self) -> float:
        return 100 * self.right / self.predicted if self.predicted else 0.0

    @property
    def recall(self) -> float:
        return 100 * self.right / self.expected if self.expected else 0.0

    @property
    def f1(self) -> float:
        total = self.predicted + self.expected
        return 200 * self.right / total if total else 100.0

    def to_json(self) -> dict[str, Any]:
        scores = {"precision": self.precision, "recall": self.recall, "f1": self.f1}
        return {"support": self.expected} | {name: round(score, 2) for name, score in scores.items()}


def accuracy(expected: Sequence[object], predicted: Sequence[object]) -> float:
    return 100 * fmean(a == b for a, b in zip(expected, predicted, strict=True))


def tally_by_name(expected: Sequence[Labelled], predicted: Sequence[Labelled]) -> dict[str, Tally]:
    right, found, wanted = Counter[str](), Counter[str](), Counter[str]()
    for gold, guess in zip(expected, predicted, strict=True):
        right.update(name for name, _ in (Counter(gold) & Counter(guess)).elements())
        found.update(name for name, _ in guess)
        wanted.update(name for name, _ in gold)
    return {name: Tally(right[name], found[name], wanted[name]) for name in sorted(found | wanted)}


def tally_spans(pairs: Sequence[tuple[Sequence[Span], Sequence[Span]]]) -> dict[str, Tally]:
    """For the right and the found slots of each utterance: a slot counts if its name and span both match."""
    expected, predicted = (
        [[(s.name, (s.start, s.end)) for s in pair[side]] for pair in pairs] for side in (0, 1)
    )
    return tally_by_name(expected, predicted)


def micro(tallies: Collection[Tally]) -> Tally:
    return Tally(
        sum(t.right for t in tallies), sum(t.predicted for t in tallies), sum(t.expected for t in tallies)
    )


def macro_f1(tallies: Iterable[Tally]) -> float:
    """The mean over the names that the right answers use."""
    return fmean([tally.f1 for tally in tallies if tally.expected] or [100.0])


def utterance_f1(expected: Sequence[Labelled], predicted: Sequence[Labelled]) -> float:
    """The mean of an F1 for each utterance, which is 100 where both sets are empty."""
    pairs = ((set(gold), set(guess)) for gold, guess in zip(expected, predicted, strict=True))
    return fmean(Tally(len(gold & guess), len(guess), len(gold)).f1 for gold, guess in pairs)
