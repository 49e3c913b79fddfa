"""Scoring a bot on a stream's test rows, as the paper does."""

from collections.abc import Sequence, Set

from everlearn.bot import Bot
from everlearn.dialogue.judging import judge_replies
from everlearn.dialogues import Dialogue
from everlearn.examples import Example
from everlearn.metrics.answers import accuracy, macro_f1, micro, tally_by_name, utterance_f1
from everlearn.understanding import Answer, FreeDecoder


def score_rows(bot: Bot, rows: Sequence[Example], skill: str | None, *, free: bool) -> dict[str, float]:
    """The paper's `score`, and for slots the span-level micro F1 and the mean over slot names."""
    answers = _answers(bot, [row.text for row in rows], skill, free)
    if rows[0].slots is None:
        return {"score": accuracy([row.intent for row in rows], [answer.intent for answer in answers])}
    expected = [[(slot.name, slot.value_in(row.text).lower()) for slot in row.slots or ()] for row in rows]
    predicted = [[(name, value.lower()) for name, value in answer.pairs] for answer in answers]
    tallies = tally_by_name(expected, predicted).values()
    return {
        "score": utterance_f1(expected, predicted),
        "span_f1": micro(tallies).f1,
        "macro_f1": macro_f1(tallies),
    }


def score_dialogues(
    bot: Bot, dialogues: Sequence[Dialogue], skill: str, lexicon: Set[str]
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
