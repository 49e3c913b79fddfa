"""What the lessons show of when a sketch's own words are true. Its gaps are true by construction."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import comb
from typing import NamedTuple

from everlearn.dialogue.experts.lexicon import SHAPES
from everlearn.dialogue.experts.situation import Situation
from everlearn.dialogue.experts.sketch import COUNT, Sketch
from everlearn.dialogue.index import stems_of
from everlearn.dialogue.tokens import has_digit
from everlearn.words import name_as_words

_DOUBT = 0.7
_BY_CHANCE = 0.01
_BY_SOME_CHANCE = 0.05  # Where another answer stands ready, a false alarm costs little.
_RARELY = 0.03
_USUALLY = 0.8
_FEWEST_FOR_A_HABIT = 5
_FEWEST_FOR_A_PLAIN_WORD = 3


class Use(NamedTuple):
    """One taught turn: which sketch it used, and in what circumstances."""

    key: int
    """A hash of the history and the table."""
    sketch: int
    request: int
    """A hash of the user's last text without its values."""
    had_match: bool
    traits: Sequence[Sequence[str]]
    categories: Mapping[str, str]
    heeded: Mapping[str, bool]
    """For each column in which the user had just asked for a value, whether the reply's row had it."""
    echoes: Sequence[str]
    """The sketch's stems that the user had used too, but for a first one, which may be a greeting."""
    hints: Sequence[str]
    """The sketch's stems that are in its row too, as "Lupe" is in "Casa Lupe"."""


@dataclass(frozen=True)
class Evidence:
    sketches: Sequence[Sketch]
    uses: Sequence[Use]

    def trust(self, number: int, situation: Situation, row: int | None) -> float:
        """0 where the sketch would be false of this row and dialogue, and under 1 where it may be."""
        sketch, uses = self.sketches[number], self._uses_of[number]
        strays = set(sketch.strays) - {value.key for values in situation.values for value in values}
        hints = {stem for use in uses for stem in use.hints} & self._hints
        if (
            any(self._is_invention(key, situation) for key in strays)
            or hints - situation.stems_in(row) - situation.stems_asked
            or self._contradicts_row(sketch, uses, set(situation.traits(row)))
            or self.gives_way(number, situation.categories(row))
            or self._contradicts_table(sketch, uses, situation)
            or (row is not None and self._ignores_wish(sketch, uses, situation, row))
        ):
            return 0.0
        is_one_off = any(self._stray_counts[key] == 1 for key in strays)
        is_unprompted = bool(self._echoes.intersection(uses[0].echoes) - situation.stems_asked)
        return _DOUBT ** (is_one_off + is_unprompted)

    def gives_way(self, number: int, categories: Mapping[str, str]) -> bool:
        """Whether rows like this one always got another answer to the same requests, and not by chance."""
        uses, stated = self._uses_of[number], {gap.kind for gap in self.sketches[number].gaps if gap.rows}
        occasions = {(use.request, use.had_match) for use in uses}
        alike = [use for occasion in occasions for use in self._uses_on[occasion]]
        for column, value in categories.items():
            seen = {use.categories.get(column) for use in uses}
            cells = [use.categories.get(column) for use in alike]
            if column not in stated and value not in seen and value in cells:
                # The chance that it would be dealt only those turns, of all the like ones.
                among_seen = sum(cell in seen for cell in cells)
                if comb(among_seen, len(uses)) / comb(len(cells), len(uses)) < _BY_SOME_CHANCE:
                    return True
        return False

    def _is_invention(self, key: str, situation: Situation) -> bool:
        is_value = key in situation.lexicon.kinds and self._stray_counts[key] < _FEWEST_FOR_A_PLAIN_WORD
        return is_value or key in self._varying

    def _contradicts_row(self, sketch: Sketch, uses: Sequence[Use], traits: set[tuple[str, str]]) -> bool:
        """Whether it was only ever said of rows with a trait that this one lacks, and not by chance."""
        for column, trait in set.intersection(*({(c, t) for c, t in use.traits} for use in uses)) - traits:
            is_named = trait in ("yes", "no") and set(sketch.stems()).intersection(
                stems_of(name_as_words(column))
            )
            is_no_chance = self._trait_shares[column, trait] ** len(uses) < _BY_CHANCE
            if is_named or (is_no_chance and trait != "empty" and column in dict(traits)):
                return True
        return False

    def _contradicts_table(self, sketch: Sketch, uses: Sequence[Use], situation: Situation) -> bool:
        """Whether it was only ever said when no row fitted and now one does, or the other way round."""
        if any(use.had_match == bool(situation.matches) for use in uses):
            return False
        repeats_wish = any(not gap.rows and gap.kind not in (*SHAPES, COUNT) for gap in sketch.gaps)
        is_no_chance = self._match_shares[uses[0].had_match] ** len(uses) < _BY_CHANCE
        return repeats_wish or (is_no_chance and not uses[0].had_match)

    def _ignores_wish(self, sketch: Sketch, uses: Sequence[Use], situation: Situation, row: int) -> bool:
        """Whether it would speak of a row that lacks what the user has just asked for."""
        if not any(gap.rows for gap in sketch.gaps):
            return False
        failed = (column for column, is_heeded in situation.heeded(row).items() if not is_heeded)
        return any(self._binds(column, uses, situation) for column in failed)

    def _binds(self, column: str, uses: Sequence[Use], situation: Situation) -> bool:
        """Whether this sketch never passed over a wish in the column, and that is no chance."""
        own = [use.heeded[column] for use in uses if column in use.heeded]
        asked, ignored = (counts[column] for counts in self._wishes)
        is_the_rule = ignored <= _RARELY * asked if asked else situation.is_firm(column)
        return all(own) and (is_the_rule or len(own) >= _FEWEST_FOR_A_HABIT)

    @cached_property
    def _wishes(self) -> tuple[Counter[str], Counter[str]]:
        ignored = Counter(column for use in self.uses for column, heeded in use.heeded.items() if not heeded)
        return Counter(column for use in self.uses for column in use.heeded), ignored

    @cached_property
    def _uses_of(self) -> dict[int, list[Use]]:
        uses = defaultdict(list)
        for use in self.uses:
            uses[use.sketch].append(use)
        return uses

    @cached_property
    def _uses_on(self) -> dict[tuple[int, bool], list[Use]]:
        uses = defaultdict(list)
        for use in self.uses:
            uses[use.request, use.had_match].append(use)
        return uses

    @cached_property
    def _trait_shares(self) -> dict[tuple[str, ...], float]:
        counts = Counter(tuple(trait) for use in self.uses for trait in use.traits)
        return {trait: count / len(self.uses) for trait, count in counts.items()}

    @cached_property
    def _match_shares(self) -> dict[bool, float]:
        return {
            match: count / len(self.uses) for match, count in Counter(u.had_match for u in self.uses).items()
        }

    @cached_property
    def _stray_counts(self) -> Counter[str]:
        return Counter(key for use in self.uses for key in self.sketches[use.sketch].strays)

    @cached_property
    def _varying(self) -> set[str]:
        """Numbers and codes that differed between replies to one request, as booking references do."""
        by_request = defaultdict(list)
        for use in self.uses:
            if codes := set(filter(has_digit, self.sketches[use.sketch].strays)):
                by_request[use.request].append(codes)
        return {key for group in by_request.values() for key in set.union(*group) - set.intersection(*group)}

    @cached_property
    def _echoes(self) -> set[str]:
        """Uncommon words that the bot only ever said after the user did."""
        echoed = self._said_mostly_as((stem for use in self.uses for stem in use.echoes), 1.0)
        return {stem for stem in echoed if self._stem_counts[stem] <= max(1, _RARELY * len(self.uses))}

    @cached_property
    def _hints(self) -> set[str]:
        """Words that the bot said almost only of rows that hold them."""
        return self._said_mostly_as((stem for use in self.uses for stem in use.hints), _USUALLY)

    def _said_mostly_as(self, stems: Iterable[str], share: float) -> set[str]:
        return {stem for stem, count in Counter(stems).items() if count >= share * self._stem_counts[stem]}

    @cached_property
    def _stem_counts(self) -> Counter[str]:
        return Counter(stem for use in self.uses for stem in self.sketches[use.sketch].stems())
