"""A dialogue's utterances with their values found, and which rows they point to."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

import numpy as np

from everlearn.dialogue.index import Index, stems_of
from everlearn.dialogue.tokens import Mention, Token, tokenize
from everlearn.dialogues import Dialogue, Turn

logger = logging.getLogger(__name__)

MAX_CHARACTERS = 2000
"""How much of one utterance is read."""
_UTTERANCES_READ = 41
_FADING = 0.85


@dataclass(frozen=True)
class Utterance:
    text: str
    tokens: Sequence[Token]
    mentions: Sequence[Mention]
    is_user: bool

    @cached_property
    def stems(self) -> frozenset[str]:
        return frozenset(stem for token in self.tokens if token.is_word for stem in stems_of(token.key))

    def span(self, mention: Mention, spelling: str = "") -> tuple[int, int]:
        """Where a mention lies, with the signs around it that belong to its value, as in "$12"."""
        start, end = self.tokens[mention.first].start, self.tokens[mention.last].end
        before, after = (
            "".join(takewhile(lambda sign: not (sign.isalnum() or sign == "_"), letters))
            for letters in (spelling, spelling[::-1])
        )
        start -= len(before) if self.text.endswith(before, 0, start) else 0
        return start, end + (len(after) if self.text.startswith(after[::-1], end) else 0)


Finder = Callable[[Sequence[Token]], Sequence[Mention]]


def exchanges(dialogue: Dialogue, find: Finder) -> Iterator[tuple[list[Utterance], Utterance, Turn]]:
    """For each answered turn: the history up to its user's text, its reply, and the turn."""
    history: list[Utterance] = []
    for turn in dialogue.turns:
        history.append(_read(turn.user[:MAX_CHARACTERS], find, is_user=True))
        if turn.system is not None:
            reply = _read(turn.system, find, is_user=False)
            yield history[-_UTTERANCES_READ:], reply, turn
            history.append(reply)


def history_of(dialogue: Dialogue, find: Finder) -> list[Utterance]:
    """The latest utterances, up to the user's text that awaits a reply."""
    turns = dialogue.turns[-_UTTERANCES_READ:]
    warn_if_cut(turns[-1:])
    texts = [
        (text, user) for t in turns for text, user in ((t.user, True), (t.system, False)) if text is not None
    ]
    return [_read(text[:MAX_CHARACTERS], find, is_user=user) for text, user in texts[-_UTTERANCES_READ:]]


def warn_if_cut(turns: Iterable[Turn], warn: Callable[[str], None] = logger.warning) -> None:
    if count := sum(len(turn.user) > MAX_CHARACTERS for turn in turns):
        warn(f"{count} text(s) were cut: only the first {MAX_CHARACTERS:,} characters are read.")


def _read(text: str, find: Finder, *, is_user: bool) -> Utterance:
    tokens = tokenize(text)
    return Utterance(text, tokens, find(tokens), is_user)


def numbers_in(utterance: Utterance, index: Index) -> list[int]:
    return [index.numbers[mention.key] for mention in utterance.mentions if mention.key in index.numbers]


def relevance(index: Index, history: Sequence[Utterance]) -> np.ndarray:
    """A rough score for each row, with nothing learned: rare values that were named lately count most."""
    weights = np.zeros(len(index.spellings), np.float32)
    for age, utterance in enumerate(reversed(history)):
        named = 0.5 * index.overlap(utterance.stems) if utterance.is_user else np.zeros_like(weights)
        named[numbers_in(utterance, index)] = 1
        np.maximum(weights, named * _FADING**age, out=weights)
    return (weights * (0.5 + index.rarity))[index.codes].sum(1)
