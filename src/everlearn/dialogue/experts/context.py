"""A turn as one vector, with every value replaced by its kind, so that no row is special."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from everlearn.dialogue.experts.lexicon import PROPER_NAME, SHAPES, Value
from everlearn.dialogue.experts.situation import Situation
from everlearn.dialogue.history import Utterance
from everlearn.dialogue.index import stems_of
from everlearn.dialogue.tokens import value_key
from everlearn.encoder import Reading
from everlearn.vectors import hashed, unit
from everlearn.words import name_as_words

# The encoder's reading of the user's text comes after these, as its size is the model's.
BLOCK_SIZES = {"user": 512, "system": 256, "earlier": 128, "state": 192, "crux": 32}
_RANKER_WORDS = 256


def plain_text(utterance: Utterance, values: Sequence[Value]) -> str:
    """A name that is no table's stays, as it may be all that parts "Do you take Visa?" from its like."""
    pieces, position = [], 0
    for value in (value for value in values if value.kinds[0] != PROPER_NAME):
        pieces += [utterance.text[position : value.span[0]], name_as_words(value.kinds[0])]
        position = value.span[1]
    return "".join([*pieces, utterance.text[position:]])


def meaning(reading: Reading) -> np.ndarray:
    return unit(reading.states[-1].sum(0))


def _words(situation: Situation, place: int) -> list[str]:
    utterance = situation.history[place]
    words: list[str | None] = [
        token.key if token.is_word or token.key == "?" else None for token in utterance.tokens
    ]
    for mention, value in zip(utterance.mentions, situation.values[place], strict=True):
        words[mention.first : mention.last + 1] = [
            f"@{value.kinds[0]}",
            *[None] * (mention.last - mention.first),
        ]
    return list(filter(None, words))


def _bag(grams: Iterable[str], size: int) -> np.ndarray:
    return hashed(dict.fromkeys(grams), size)


def _phrasing(words: Sequence[str]) -> list[str]:
    return [*words, *map(" ".join, pairwise(["^", *words, "$"]))]


def ranker_words(situation: Situation) -> np.ndarray:
    """The user's last words, and less strongly the ones before."""
    earlier = _words(situation, -3) if len(situation.history) > 2 else []
    return 2 * unit(_bag(_words(situation, -1), _RANKER_WORDS)) + unit(_bag(earlier, _RANKER_WORDS))


def context_of(situation: Situation, row: int | None, user_meaning: np.ndarray) -> np.ndarray:
    """`row` is the ranker's first choice."""
    history = situation.history
    earlier = (word for n in range(len(history) - 1) if history[n].is_user for word in _words(situation, n))
    loose = [value.key for value in situation.values[-1] if value.kinds[0] in SHAPES]
    blocks = [
        unit(_bag([*_phrasing(_words(situation, -1)), *loose], BLOCK_SIZES["user"])),
        unit(_bag(_phrasing(_words(situation, -2) if len(history) > 1 else []), BLOCK_SIZES["system"])),
        unit(_bag(earlier, BLOCK_SIZES["earlier"])),
        _bag(_state(situation, row), BLOCK_SIZES["state"]),
        _bag(_crux(situation, row), BLOCK_SIZES["crux"]),
    ]
    return np.concatenate([*blocks, user_meaning])


def _state(situation: Situation, row: int | None) -> Iterator[str]:
    yield f"turn {min(len(situation.history) // 2, 3)}"
    yield f"matches {min(situation.matches, 3)}"
    for kind, (_, is_new) in situation.wanted.items():
        yield f"wants {kind}"
        if is_new:
            yield f"now wants {kind}"
    if row is not None:
        for column, conflict in zip(situation.index.columns, situation.conflicts[row], strict=True):
            if conflict:
                yield f"conflict {column}"
        for column, cell in situation.index.rows[row].items():
            if value_key(cell) in situation.told:
                yield f"told {column}"
        yield from (f"{column} is {trait}" for column, trait in situation.traits(row) if trait != "empty")


def _crux(situation: Situation, row: int | None) -> Iterator[str]:
    """What turns a reply into its opposite."""
    if not situation.matches:
        yield "nothing fits"
    for column, trait in situation.traits(row):
        if trait != "filled" and situation.history[-1].stems.intersection(stems_of(name_as_words(column))):
            yield f"asked about {trait}"
