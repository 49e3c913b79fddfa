"""Scoring a bot on a stream's test rows, as the paper does."""

from collections.abc import Sequence, Set

from everlearn.bot import Bot
from everlearn.dialogue.judging import judge_replies
from everlearn.dialogues import Dialogue
from everlearn.examples import Example
from everlearn.metrics.answers import accuracy, macro_f1, micro, tally_by_name, utterance_f1
from everlearn.understanding import Answer, FreeDecoder


def score_rows(bot: Bot, rows: Sequence[Example], skill: str | None, *, free: bool) -> dict[str, float]:
    """The paper's `score`, for intents if there are any. Slots also get the micro F1 and that by name."""
    answered = list(zip(rows, _answers(bot, [row.text for row in rows], skill, free), strict=True))
    scores = {}
    if tagged := [(row, answer) for row, answer in answered if row.slots is not None]:
        expected = [[(s.name, s.value_in(row.text).lower()) for s in row.slots or ()] for row, _ in tagged]
        predicted = [[(name, value.lower()) for name, value in answer.pairs] for _, answer in tagged]
        tallies = tally_by_name(expected, predicted).values()
        scores["score"] = utterance_f1(expected, predicted)
        scores |= {"span_f1": micro(tallies).f1, "macro_f1": macro_f1(tallies)}
    if labelled := [(row, answer) for row, answer in answered if row.gives_intent]:
        scores["score"] = accuracy([row.intent for row, _ in labelled], [a.intent for _, a in labelled])
    return scores


def score_dialogues(
    bot: Bot, dialogues: Sequence[Dialogue], skill: str, lexicon: Set[str] | None
) -> dict[str, float]:
    """Macro entity F1 as the `score`. No skill is given, and `routed` is how often the bot found it."""
    replies = bot.reply_many([question for dialogue in dialogues for question in dialogue.questions()])
    texts = (reply.reply for reply in replies)
    scores = judge_replies([(row, [next(texts) for _ in row.answered]) for row in dialogues], lexicon)
    return {
        "score": scores.entity_f1 or 0.0,
        "bleu": scores.bleu,
        "entity_f1_micro": scores.entity_f1_micro or 0.0,
        "routed": accuracy([skill] * len(replies), [reply.skill for reply in replies]),
    }


def _answers(bot: Bot, texts: Sequence[str], skill: str | None, free: bool) -> list[Answer]:
    if free and skill and isinstance(bot.understander, FreeDecoder):
        return bot.understander.decode_freely(texts, skill)
    parses = bot.understander.parse(texts, skill)
    return [Answer(parse.intent, tuple((slot.name, slot.value) for slot in parse.slots)) for parse in parses]
