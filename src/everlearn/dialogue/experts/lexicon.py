"""The values that a skill can recognise, in its table or not."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, NamedTuple

from everlearn.dialogue.history import MAX_CHARACTERS, Utterance
from everlearn.dialogue.index import FLAGS, Index, index_of, stems_of
from everlearn.dialogue.tokens import (
    Mention,
    Token,
    code_of,
    find_values,
    has_digit,
    lengths_by_first_word,
    tokenize,
    value_key,
)
from everlearn.dialogues import Dialogue

NUMBER, CODE, PROPER_NAME = SHAPES = ("a number", "a code", "a name")
"""The kinds of the values that no table has held."""
_SURE_SHARE = 0.7
_FEWEST_FOR_A_CUE = 2
_FEWEST_FOR_A_COMMON_WORD = 3


class Value(NamedTuple):
    """A mention, with what is known of it."""

    key: str
    number: int
    """In the table's index, or 0."""
    kinds: tuple[str, ...]
    """The columns that it is in or seems to belong to, then its shape."""
    spelling: str
    span: tuple[int, int]
    before: str
    after: str


@dataclass
class Lexicon:
    kinds: dict[str, str] = field(default_factory=dict)
    """For each value that a lesson's text has used."""
    cues: dict[str, str] = field(default_factory=dict)
    """By a word's hash: the kind of value that users put after it."""
    words: set[int] = field(default_factory=set)
    """Hashes of the common words, which are no names even with a capital."""

    def __post_init__(self) -> None:
        self._lengths = lengths_by_first_word(self.kinds)

    def with_lesson(self, dialogues: Sequence[Dialogue]) -> "Lexicon":
        everything = Lexicon(_kinds_in(dialogues) | self.kinds)
        kinds, words = dict(self.kinds), Counter[int]()
        following: dict[int, Counter[str]] = defaultdict(Counter)
        for dialogue in dialogues:
            index, seen = index_of(dialogue), set()
            for text, is_user in _texts(dialogue):
                tokens = tokenize(text)
                starts = {mention.first: mention for mention in everything._known(index, tokens)}
                kinds |= {m.key: everything.kinds[m.key] for m in starts.values() if m.key in everything.kinds}
                inside = {place for m in starts.values() for place in range(m.first, m.last + 1)}
                seen |= {code_of(token.key) for place, token in enumerate(tokens) if place not in inside}
                for place, token in enumerate(tokens[1:] if is_user else (), start=1):
                    if place in starts or token.text[0].isupper() or has_digit(token.key):
                        kind = everything.kinds.get(starts[place].key, "") if place in starts else ""
                        following[code_of(tokens[place - 1].key)][kind] += 1
            words.update(seen)
        cues = {}
        for code, counts in following.items():
            kind, count = counts.most_common(1)[0]
            if kind and count >= max(_FEWEST_FOR_A_CUE, _SURE_SHARE * counts.total()):
                cues[str(code)] = kind
        common = {code for code, count in words.items() if count >= _FEWEST_FOR_A_COMMON_WORD}
        return Lexicon(kinds, self.cues | cues, self.words | common)

    def find(self, index: Index, tokens: Sequence[Token]) -> list[Mention]:
        """Known values, and then numbers, codes and runs of capitalised words."""
        found = list(self._known(index, tokens))
        taken = {place for mention in found for place in range(mention.first, mention.last + 1)}

        def is_name(place: int) -> bool:
            token, follows_word = tokens[place], place and tokens[place - 1].text not in ".!?:"
            is_free = place not in taken and len(token.key) > 1 and not has_digit(token.key)
            return bool(is_free and follows_word and token.text.istitle() and code_of(token.key) not in self.words)

        for is_run, group in groupby(range(len(tokens)), is_name):
            places = list(group)
            if is_run:
                found.append(Mention(" ".join(tokens[place].key for place in places), places[0], places[-1]))
            else:
                coded = (place for place in places if place not in taken and has_digit(tokens[place].key))
                found += [Mention(tokens[place].key, place, place) for place in coded]
        return sorted(found, key=lambda mention: mention.first)

    def _known(self, index: Index, tokens: Sequence[Token]) -> Iterator[Mention]:
        def lengths(word: str) -> Sequence[int]:
            own, learned = index.lengths(word), self._lengths.get(word, ())
            return sorted({*own, *learned}, reverse=True) if own and learned else own or learned

        return find_values(tokens, lambda mention: mention.key in self.kinds or index.holds(mention, tokens), lengths)

    def values(self, index: Index, utterance: Utterance) -> list[Value]:
        values, tokens = [], utterance.tokens
        for mention in utterance.mentions:
            key, number = mention.key, index.numbers.get(mention.key, 0)
            before = tokens[mention.first - 1].key if mention.first else ""
            after = tokens[mention.last + 1].key if mention.last + 1 < len(tokens) else ""
            start, end = utterance.span(mention, index.spellings[number])
            kinds = list(index.columns_of[number]) or ([self.kinds[key]] if key in self.kinds else [])
            is_strange = not kinds
            # After a cue, a name that is not part of any in the table is one that the table lacks.
            if is_strange and (cued := self.cues.get(str(code_of(before)))) and not index.knows(stems_of(key)):
                kinds.append(cued)
            if has_digit(key) and (is_strange or _is_number(key)):
                kinds.append(NUMBER if _is_number(key) else CODE)
            elif is_strange:
                kinds.append(PROPER_NAME)
            spelling = index.spellings[number] or utterance.text[start:end]
            values.append(Value(key, number, tuple(kinds), spelling, (start, end), before, after))
        return values

    def to_json(self) -> dict[str, Any]:
        return {"kinds": self.kinds, "cues": self.cues, "words": sorted(self.words)}

    @classmethod
    def from_json(cls, row: Mapping[str, Any]) -> "Lexicon":
        return cls(row["kinds"], row["cues"], set(row["words"]))


def _is_number(key: str) -> bool:
    return key.replace(".", "", 1).isdigit()


def _texts(dialogue: Dialogue) -> Iterator[tuple[str, bool]]:
    for turn in dialogue.turns:
        yield turn.user[:MAX_CHARACTERS], True
        yield turn.system or "", False


def _kinds_in(dialogues: Sequence[Dialogue]) -> dict[str, str]:
    """Each value's usual column. A type that turns mark takes the name of the column that has its values."""
    columns: dict[str, Counter[str]] = defaultdict(Counter)
    for index in {id(index): index for index in map(index_of, dialogues)}.values():
        for key, number in index.numbers.items():
            columns[key].update(index.columns_of[number])
    kinds = {key: counts.most_common(1)[0][0] for key, counts in columns.items()}
    marks = [(value_key(v), kind) for row in dialogues for t in row.turns for v, kind in (t.entities or {}).items()]
    votes = Counter((kind, kinds.get(key, kind)) for key, kind in marks)
    names = {kind: column for (kind, column), _ in reversed(votes.most_common())}
    kinds = {key: names[kind] for key, kind in marks} | kinds
    # Without their table, numbers and short codes say nothing of their kind.
    return {key: kind for key, kind in kinds.items() if key not in FLAGS and not _is_number(key) and stems_of(key)}
