"""A bot's answers, scored against examples and dialogues."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from everlearn.catalog import Skill
from everlearn.dialogue.judging import judge_replies
from everlearn.dialogues import Dialogue, Turn
from everlearn.examples import Example, Parse
from everlearn.lesson import Check
from everlearn.metrics.answers import Tally, accuracy, micro, tally_by_name, tally_spans
from everlearn.metrics.replies import ReplyScores
from everlearn.words import likeness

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
    replies: ReplyScores | None = None
    """Over every answered turn of the dialogues, each replied to from its true history."""
    mistakes: Sequence[tuple[Example, Parse]] = ()
    """Every example whose intent or slots the bot got wrong, with its parse."""
    other_replies: Sequence[tuple[Turn, str]] = ()
    """Every answered turn to which the bot said something else, with what it said."""

    def scores(self) -> dict[str, float | None]:
        scores = {"accuracy": self.accuracy, "refused": self.refused, "slot_f1": self.slot_f1}
        rounded = {name: None if score is None else round(score, 2) for name, score in scores.items()}
        return rounded | (self.replies.scores() if self.replies else {})

    def to_json(self) -> dict[str, Any]:
        return {
            "examples": self.examples,
            **({"turns": self.replies.turns} if self.replies else {}),
            **self.scores(),
            "intents": {name: tally.to_json() for name, tally in self.intents.items()},
            "slots": {name: tally.to_json() for name, tally in self.slots.items()},
            "confusions": [vars(confusion).copy() for confusion in self.confusions],
        }


@dataclass(frozen=True)
class Answers:
    """What a bot made of test rows."""

    parsed: Sequence[tuple[Example, Parse]]
    replied: Mapping[str, Sequence[tuple[Dialogue, Sequence[str]]]]
    """By the file that they came from: dialogues, each with a reply for every answered turn."""


def has_wrong_intent(example: Example, parse: Parse) -> bool:
    return example.gives_intent and example.intent != parse.intent


def has_wrong_slots(example: Example, parse: Parse) -> bool:
    if example.slots is None:
        return False
    return micro(tally_spans([(example.slots, parse.slots)]).values()).f1 < 100


def confusions_in(pairs: Sequence[tuple[Example, Parse]]) -> dict[tuple[str | None, str | None], list[str]]:
    """The texts of each expected and predicted intent that differ, commonest first."""
    texts: dict[tuple[str | None, str | None], list[str]] = {}
    for example, parse in pairs:
        if has_wrong_intent(example, parse):
            texts.setdefault((example.intent, parse.intent), []).append(example.text)
    return dict(sorted(texts.items(), key=lambda confusion: -len(confusion[1])))


def evaluate(answers: Answers) -> Evaluation:
    pairs = answers.parsed
    replied = [pair for pairs in answers.replied.values() for pair in pairs]
    judged = [(example, parse) for example, parse in pairs if example.gives_intent]
    expected, predicted = [e.intent for e, _ in judged], [p.intent for _, p in judged]
    outside = [parse.intent for example, parse in pairs if example.out_of_scope]
    tagged = [(example.slots, parse.slots) for example, parse in pairs if example.slots is not None]
    slots = tally_spans(tagged)
    commonest = list(confusions_in(pairs).items())[:_CONFUSIONS_KEPT]
    said = (pair for dialogue, replies in replied for pair in zip(dialogue.answered, replies, strict=True))
    return Evaluation(
        examples=len(pairs),
        accuracy=accuracy(expected, predicted) if judged else None,
        refused=accuracy([None] * len(outside), outside) if outside else None,
        slot_f1=micro(slots.values()).f1 if tagged else None,
        intents=tally_by_name(*([[(i, None)] if i else [] for i in side] for side in (expected, predicted))),
        slots=slots,
        confusions=[Confusion(*pair, len(texts), texts[0]) for pair, texts in commonest],
        replies=judge_replies(replied) if replied else None,
        mistakes=[pair for pair in pairs if has_wrong_intent(*pair) or has_wrong_slots(*pair)],
        other_replies=[
            (turn, reply) for turn, reply in said if likeness(reply) != likeness(turn.system or "")
        ],
    )


def compare(before: Answers | None, after: Answers, known: Sequence[Skill], max_loss: float) -> Check:
    """The loss counts only the labels that the bot knew, and each file of dialogues by itself, so that
    gains on new things cannot hide it."""
    scores = evaluate(after).scores()
    if before is None:
        return Check(None, scores, 0.0, max_loss)
    intents = {None, *(intent for skill in known for intent in skill.intents)}
    slots = {slot for skill in known for slot in skill.slots}

    def on_known(answers: Answers) -> list[float]:
        result = evaluate(Answers([pair for pair in answers.parsed if pair[0].intent in intents], {}))
        return [
            result.accuracy or 0.0,
            micro([tally for name, tally in result.slots.items() if name in slots]).f1,
            *(judge_replies(answers.replied[file]).entity_f1 or 0.0 for file in before.replied),
        ]

    falls = [was - now for was, now in zip(on_known(before), on_known(after), strict=True)]
    loss = max([0.0, *(falls if before.parsed else falls[2:])])
    return Check(evaluate(before).scores(), scores, round(loss, 2), max_loss)
