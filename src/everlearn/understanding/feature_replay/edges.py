"""Punctuation and symbols begin or end a value only if they did so in a taught value of its slot.

A tagger that has met few kinds of word would otherwise take a strange quote or an emoji for a value.
"""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence

import regex

from everlearn.examples import Example, Slot
from everlearn.words import word_spans

type Edges = Mapping[str, Sequence[str]]
"""For each slot, the kinds of mark that its values have had at either end."""

_EMOJI = r"[\p{Extended_Pictographic}\p{Emoji_Modifier}\p{Regional_Indicator}\u200d\ufe0f]"
_GLUED_EMOJI = regex.compile(
    rf"(?=\p{{So}})(?:(?<=[\p{{L}}\p{{M}}\p{{N}}]){_EMOJI}++|{_EMOJI}{{1,32}}+(?=[\p{{L}}\p{{N}}]))"
)


def unglued(text: str, edges: Edges) -> str:
    """With spaces for emoji that touch a word, since WordPiece reads the two as one unknown token."""
    if text.isascii() or any("So" in kinds for kinds in edges.values()):
        return text
    return _GLUED_EMOJI.sub(lambda match: " " * len(match[0]), text)


def _kind(character: str) -> str | None:
    """Symbols go by their category, so that "$20" vouches for "€20". None is no mark."""
    category = unicodedata.category(character)
    return character if category[0] == "P" else category if category[0] in "SC" else None


def with_edges_of(examples: Iterable[Example], old: Edges) -> Edges:
    edges = {name: set(kinds) for name, kinds in old.items()}
    for example in examples:
        for slot in example.slots or ():
            value = slot.value_in(example.text)
            words = word_spans(value)
            kinds = (_kind(value[start]) for start, _ in words[:1] + words[-1:])
            edges.setdefault(slot.name, set()).update(filter(None, kinds))
    return {name: sorted(kinds) for name, kinds in edges.items() if kinds}


def trimmed(slots: Iterable[Slot], text: str, edges: Edges) -> Iterator[Slot]:
    for slot in slots:
        value, allowed = slot.value_in(text), (None, *edges.get(slot.name, ()))
        words = [(start, end) for start, end in word_spans(value) if _kind(value[start]) in allowed]
        if words:
            start, end = words[0][0], words[-1][1]
            if value.count("(", start, end) > value.count(")", start, end):  # As in "Biel (Bienne)".
                end = max(end, value.find(")", end) + 1)
            yield Slot(slot.name, slot.start + start, slot.start + end)
