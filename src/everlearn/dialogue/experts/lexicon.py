"""The values that a skill can recognise, in its table or not."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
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
_MOST_CATEGORIES = 24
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
    categories: set[str] = field(default_factory=set)
    """Values that many rows have held, and that say what sort of thing a row is."""

    def __post_init__(self) -> None:
        self._lengths = lengths_by_first_word(self.kinds)

    def with_lesson(self, dialogues: Sequence[Dialogue]) -> Lexicon:
        everything = Lexicon(_kinds_in(dialogues) | self.kinds)
        kinds, words = dict(self.kinds), Counter[int]()
        following: dict[str, Counter[str]] = defaultdict(Counter)
        for dialogue in dialogues:
            index, seen = index_of(dialogue), set()
            for text, is_user in _texts(dialogue):
                tokens = tokenize(text)
                starts = {mention.first: mention for mention in everything._known(index, tokens)}
                kinds |= {
                    m.key: everything.kinds[m.key] for m in starts.values() if m.key in everything.kinds
                }
                inside = _places(starts.values())
                seen |= {code_of(token.key) for place, token in enumerate(tokens) if place not in inside}
                for place, token in enumerate(tokens[1:] if is_user else (), start=1):
                    if place in starts or token.text[0].isupper() or has_digit(token.key):
                        kind = everything.kinds.get(starts[place].key, "") if place in starts else ""
                        following[_cue(tokens, place)][kind] += 1
            words.update(seen)
        cues = {}
        for cue, counts in following.items():
            kind, count = counts.most_common(1)[0]
            if kind and count >= max(_FEWEST_FOR_A_CUE, _SURE_SHARE * counts.total()):
                cues[cue] = kind
        common = {code for code, count in words.items() if count >= _FEWEST_FOR_A_COMMON_WORD}
        return Lexicon(
            kinds, self.cues | cues, self.words | common, self.categories | _categories_in(dialogues)
        )

    def find(self, index: Index, tokens: Sequence[Token]) -> list[Mention]:
        """Known values, then their short forms, then numbers, codes and runs of capitalised words."""
        found = list(self._known(index, tokens))
        found += self._shortened(index, tokens, _places(found))
        taken = _places(found)

        def is_name(place: int) -> bool:
            token, follows_word = tokens[place], place and tokens[place - 1].text not in ".!?:"
            is_free = place not in taken and len(token.key) > 1 and not has_digit(token.key)
            return bool(
                is_free and follows_word and token.text.istitle() and code_of(token.key) not in self.words
            )

        for is_run, group in groupby(range(len(tokens)), is_name):
            places = list(group)
            if is_run:
                found.append(Mention(" ".join(tokens[place].key for place in places), places[0], places[-1]))
            else:
                coded = (place for place in places if place not in taken and has_digit(tokens[place].key))
                found += [Mention(tokens[place].key, place, place) for place in coded]
        return sorted(found, key=lambda mention: mention.first)

    def _shortened(self, index: Index, tokens: Sequence[Token], taken: set[int]) -> Iterator[Mention]:
        """Words of one value alone, such as "Lupe" for "Casa Lupe", where they are plainly used as a name."""
        for place, token in enumerate(tokens):
            number = index.sole_holder("".join(stems_of(token.key)))
            if not number or place in taken or code_of(token.key) in self.words:
                continue
            key = value_key(index.spellings[number])
            own, first, last = set(key.replace("_", " ").split()), place, place
            while first and first - 1 not in taken and tokens[first - 1].key in own:
                first -= 1
            while last + 1 < len(tokens) and last + 1 not in taken and tokens[last + 1].key in own:
                last += 1
            beside = (tokens[n] for n in (first - 1, last + 1) if 0 < n < len(tokens) and n not in taken)
            is_another = any(
                len(word.key) > 1 and (word.text.istitle() or has_digit(word.key)) for word in beside
            )
            is_cued = self.cues.get(_cue(tokens, first)) in index.columns_of[number]
            is_name = is_cued or last > first or (first > 0 and token.text[0].isupper())
            if token.key in own and is_name and not is_another:
                taken.update(range(first, last + 1))
                yield Mention(key, first, last)

    def _known(self, index: Index, tokens: Sequence[Token]) -> Iterator[Mention]:
        def lengths(word: str) -> Sequence[int]:
            own, learned = index.lengths(word), self._lengths.get(word, ())
            return sorted({*own, *learned}, reverse=True) if own and learned else own or learned

        return find_values(
            tokens, lambda mention: mention.key in self.kinds or index.holds(mention, tokens), lengths
        )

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
            if (
                is_strange
                and (cued := self.cues.get(_cue(tokens, mention.first)))
                and not index.knows(stems_of(key))
            ):
                kinds.append(cued)
            if has_digit(key) and (is_strange or _is_number(key)):
                kinds.append(NUMBER if _is_number(key) else CODE)
            elif is_strange:
                kinds.append(PROPER_NAME)
            spelling = index.spellings[number] or utterance.text[start:end]
            values.append(Value(key, number, tuple(kinds), spelling, (start, end), before, after))
        return values

    def to_json(self) -> dict[str, Any]:
        return {
            "kinds": self.kinds,
            "cues": self.cues,
            "words": sorted(self.words),
            "categories": sorted(self.categories),
        }

    @classmethod
    def from_json(cls, row: Mapping[str, Any]) -> Lexicon:
        return cls(row["kinds"], row["cues"], set(row["words"]), set(row["categories"]))


def _places(mentions: Iterable[Mention]) -> set[int]:
    return {place for mention in mentions for place in range(mention.first, mention.last + 1)}


def _cue(tokens: Sequence[Token], place: int) -> str:
    """One word may lead to one kind of name and another kind of number."""
    return str(code_of(f"{tokens[place - 1].key if place else ''} {has_digit(tokens[place].key)}"))


def _is_number(key: str) -> bool:
    return key.replace(".", "", 1).isdigit()


def _texts(dialogue: Dialogue) -> Iterator[tuple[str, bool]]:
    for turn in dialogue.turns:
        yield turn.user[:MAX_CHARACTERS], True
        yield turn.system or "", False


def _indexes(dialogues: Sequence[Dialogue]) -> Iterable[Index]:
    return dict.fromkeys(map(index_of, dialogues))


def _categories_in(dialogues: Sequence[Dialogue]) -> set[str]:
    """Those of the columns that have few values, beside how many rows the lesson's tables have."""
    cells: dict[str, Counter[str]] = defaultdict(Counter)
    for row in {tuple(row.items()) for index in _indexes(dialogues) for row in index.rows}:
        for column, cell in row:
            cells[column][value_key(cell)] += 1
    few = (counts for counts in cells.values() if len(counts) <= min(_MOST_CATEGORIES, counts.total() / 2))
    return {key for counts in few for key in counts if not has_digit(key) and key not in FLAGS}


def _kinds_in(dialogues: Sequence[Dialogue]) -> dict[str, str]:
    """Each value's usual column. A type that turns mark takes the name of the column that has its values."""
    columns: dict[str, Counter[str]] = defaultdict(Counter)
    for index in _indexes(dialogues):
        for key, number in index.numbers.items():
            columns[key].update(index.columns_of[number])
    kinds = {key: counts.most_common(1)[0][0] for key, counts in columns.items()}
    marks = [
        (value_key(v), kind) for row in dialogues for t in row.turns for v, kind in (t.entities or {}).items()
    ]
    votes = Counter((kind, kinds.get(key, kind)) for key, kind in marks)
    names = {kind: column for (kind, column), _ in reversed(votes.most_common())}
    kinds = {key: names[kind] for key, kind in marks} | kinds
    # Without their table, numbers and short codes say nothing of their kind.
    return {
        key: kind for key, kind in kinds.items() if key not in FLAGS and not _is_number(key) and stems_of(key)
    }
