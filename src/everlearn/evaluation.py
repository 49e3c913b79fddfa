"""A bot's parses, scored against examples."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from everlearn.examples import Example, Parse
from everlearn.metrics.answers import Tally, accuracy, micro, tally_by_name

_CONFUSIONS_KEPT = 10


@dataclass(frozen=True)
class Confusion:
    """None, on either side, is out of scope."""

    expected: str | None
    predicted: str | None
    count: int
    example: str


@dataclass(frozen=True)
class Evaluation:
    """Scores run from 0 to 100, and are None where no example speaks of them."""

    examples: int
    accuracy: float | None
    """Over the examples that give an intent or are out of scope. A wrong refusal is a mistake."""
    refused: float | None
    """The share of the out-of-scope examples that were refused."""
    slot_f1: float | None
    intents: Mapping[str, Tally]
    slots: Mapping[str, Tally]
    confusions: Sequence[Confusion]

    def to_json(self) -> dict[str, Any]:
        scores = {"accuracy": self.accuracy, "refused": self.refused, "slot_f1": self.slot_f1}
        return {
            "examples": self.examples,
            **{name: None if score is None else round(score, 2) for name, score in scores.items()},
            "intents": {name: tally.to_json() for name, tally in self.intents.items()},
            "slots": {name: tally.to_json() for name, tally in self.slots.items()},
            "confusions": [vars(confusion).copy() for confusion in self.confusions],
        }


def evaluate(examples: Sequence[Example], parses: Sequence[Parse]) -> Evaluation:
    pairs = list(zip(examples, parses, strict=True))
    judged = [(example, parse) for example, parse in pairs if example.gives_intent]
    expected, predicted = [e.intent for e, _ in judged], [p.intent for _, p in judged]
    outside = [parse.intent for example, parse in pairs if example.out_of_scope]
    tagged = [(example.slots, parse.slots) for example, parse in pairs if example.slots is not None]
    slots = tally_by_name(
        [[(slot.name, (slot.start, slot.end)) for slot in gold] for gold, _ in tagged],
        [[(slot.name, (slot.start, slot.end)) for slot in found] for _, found in tagged],
    )
    mistakes = [((e.intent, p.intent), e.text) for e, p in judged if e.intent != p.intent]
    shown = dict(reversed(mistakes))
    commonest = Counter(pair for pair, _ in mistakes).most_common(_CONFUSIONS_KEPT)
    return Evaluation(
        examples=len(examples),
        accuracy=accuracy(expected, predicted) if judged else None,
        refused=accuracy([None] * len(outside), outside) if outside else None,
        slot_f1=micro(slots.values()).f1 if tagged else None,
        intents=tally_by_name(*([[(i, None)] if i else [] for i in side] for side in (expected, predicted))),
        slots=slots,
        confusions=[Confusion(*pair, count, shown[pair]) for pair, count in commonest],
    )
