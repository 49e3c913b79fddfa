"""A bot's parses, scored against examples."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from everlearn.catalog import Skill
from everlearn.examples import Example, Parse
from everlearn.lesson import Check
from everlearn.metrics.answers import Tally, accuracy, micro, tally_by_name, tally_spans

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

    def scores(self) -> dict[str, float | None]:
        scores = {"accuracy": self.accuracy, "refused": self.refused, "slot_f1": self.slot_f1}
        return {name: None if score is None else round(score, 2) for name, score in scores.items()}

    def to_json(self) -> dict[str, Any]:
        return {
            "examples": self.examples,
            **self.scores(),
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
    slots = tally_spans(tagged)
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


def compare(
    examples: Sequence[Example],
    before: Sequence[Parse] | None,
    after: Sequence[Parse],
    known: Sequence[Skill],
    max_loss: float,
) -> Check:
    """The loss counts only what the bot knew, so that gains on new labels cannot hide it."""
    scores = evaluate(examples, after).scores()
    if before is None:
        return Check(None, scores, 0.0, max_loss)
    intents = {None, *(intent for skill in known for intent in skill.intents)}
    slots = {slot for skill in known for slot in skill.slots}
    rows = [row for row, example in enumerate(examples) if example.intent in intents]

    def on_known(parses: Sequence[Parse]) -> tuple[float, float]:
        result = evaluate([examples[row] for row in rows], [parses[row] for row in rows])
        return result.accuracy or 0.0, micro([t for name, t in result.slots.items() if name in slots]).f1

    loss = max(0.0, *(was - now for was, now in zip(on_known(before), on_known(after), strict=True)))
    return Check(evaluate(examples, before).scores(), scores, round(loss, 2), max_loss)
