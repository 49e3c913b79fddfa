"""Scoring replies against a dialogue's own."""

from collections.abc import Iterable, Sequence, Set

from everlearn.dialogues import Dialogue
from everlearn.metrics.replies import ReplyScores, score_replies, tally_entities


def judge_replies(
    replied: Sequence[tuple[Dialogue, Sequence[str]]], lexicon: Set[str] | None = None
) -> ReplyScores:
    """Each dialogue comes with a reply for every answered turn. Stating a wrong value of its knowledge
    base costs, and so does one of the `lexicon`, which by default is every value that the turns mark."""
    if lexicon is None:
        lexicon = {value.lower() for row, _ in replied for turn in row.turns for value in turn.entities or ()}
    hypotheses, references, tallies = [], [], []
    for dialogue, replies in replied:
        texts = [turn.system or "" for turn in dialogue.answered]
        (written, stated, values), (wanted, gold, _) = (_read(dialogue, side) for side in (replies, texts))
        hypotheses += written
        references += wanted
        for turn, found, marked in zip(dialogue.answered, stated, gold, strict=True):
            if dialogue.facts is None:
                tallies.append(tally_entities(set(marked), found, set(found)))
            else:
                given = (
                    values.intersection(marked) if turn.entities is None else map(str.lower, turn.entities)
                )
                tallies.append(
                    tally_entities(set(given), found, values.intersection(found) | (lexicon & set(found)))
                )
    return score_replies(hypotheses, references, tallies)


def _read(dialogue: Dialogue, texts: Iterable[str]) -> tuple[list[list[str]], list[list[str]], set[str]]:
    """Each text's tokens, what in it could be an entity, and the values of the dialogue's facts."""
    if dialogue.facts is not None:
        split = [text.lower().split() for text in texts]
        return split, split, {fact[-1].lower() for fact in dialogue.facts}
    from everlearn.dialogue.index import index_of
    from everlearn.dialogue.tokens import tokenize

    index, tokenized = index_of(dialogue), [tokenize(text) for text in texts]
    stated = [[mention.key for mention in index.mentions(tokens)] for tokens in tokenized]
    return [[token.key for token in tokens] for tokens in tokenized], stated, set()
