"""Choosing what to say: the sketch that best fits the forecast, among those that would be true."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from everlearn.dialogue.experts.filling import Filler
from everlearn.dialogue.experts.forecast import Expected, sources_of
from everlearn.dialogue.experts.sketch import Sketch
from everlearn.dialogue.index import stems_of
from everlearn.dialogue.tokens import has_digit, value_key
from everlearn.words import name_as_words

T = dict(entity=0.5, recall=0.5, floor=0.5, doubt=0.7, said=1.0, cands=60)
_BY_CHANCE = 0.01
_RARELY = 0.03


class Use(NamedTuple):
    """One taught turn: which sketch it used, and in what circumstances."""

    key: int
    """A hash of the history and the table."""
    sketch: int
    request: int
    """A hash of the user's last text without its values."""
    had_match: bool
    traits: Sequence[Sequence[str]]
    heeded: Mapping[str, bool]
    """For each column in which the user had just asked for a value, whether the reply's row had it."""
    echoes: Sequence[str]
    """The stems of the sketch that the user had used too."""


@dataclass(frozen=True)
class Repertoire:
    sketches: Sequence[Sketch]
    uses: Sequence[Use]

    def reply(self, expected: Expected, sizes: np.ndarray, filler: Filler) -> str | None:
        """None if nothing true comes near what the forecast calls for."""
        wording = expected.overlaps / ((1 - T["recall"]) * sizes + T["recall"] * expected.size)
        wording = wording.clip(0) + 1e-6
        facts = self._stated @ expected.sources / (self._stated.sum(1) + expected.sources.sum() + 1e-6)
        hopes = wording + 2 * T["entity"] * facts
        best, best_score = None, T["floor"] * wording.max()
        for number in np.argsort(-hopes, kind="stable").tolist():
            if hopes[number] <= best_score:
                break
            sketch = self.sketches[number]
            if wording[number] < T["floor"] * wording.max() or (values := filler.values(sketch)) is None:
                continue
            gaps = {gap.source: gap for gap in sketch.gaps}
            right = sum(expected.sources[self._places[name]] * filler.sureness(gap) for name, gap in gaps.items())
            score = wording[number] + 2 * T["entity"] * right / (len(gaps) + expected.sources.sum() + 1e-6)
            if score > best_score and (score := score * self._trust(number, filler)) > best_score:
                best, best_score = sketch.filled(values), score
        return best

    def _trust(self, number: int, filler: Filler) -> float:
        """0 where the lessons show that the sketch would be false here, and under 1 where it may be."""
        situation, sketch, uses = filler.situation, self.sketches[number], self._uses_of[number]
        row = filler.rows[0] if filler.rows else None
        heard = {value.key for values in situation.values for value in values}
        strays = {key for key in sketch.strays if key not in heard}
        if strays & self._varying or self._contradicts(number, set(situation.traits(row))):
            return 0.0
        speaks_of_row = row is not None and any(gap.rows for gap in sketch.gaps)
        if speaks_of_row:
            for column, conflict in zip(situation.index.columns, situation.conflicts[row], strict=True):
                was_heeded = all(use.heeded.get(column, True) for use in uses)
                if conflict and situation.wanted[column][1] and column in self._binding and was_heeded:
                    return 0.0
        said = frozenset().union(*(utterance.stems for utterance in situation.history))
        doubts = [
            any(self._stray_counts[key] == 1 for key in strays),
            any(stem in self._echoes and stem not in said for stem in uses[0].echoes),
        ]
        if all(use.had_match != bool(situation.matches) for use in uses) and (sketch.gaps or not uses[0].had_match):
            if self._is_scripted:
                return 0.0
            doubts.append(True)
        return T["doubt"] ** sum(doubts)

    def _contradicts(self, number: int, traits: set[tuple[str, str]]) -> bool:
        """Whether the sketch was only ever said of rows with a trait that this one lacks, and not by chance."""
        uses, stems = self._uses_of[number], set(stems_of(value_key(" ".join(self.sketches[number].texts))))
        columns = {column for column, _ in traits}
        for column, trait in set.intersection(*(set(map(tuple, use.traits)) for use in uses)) - traits:
            is_named = trait in ("yes", "no") and stems.intersection(stems_of(name_as_words(column)))
            by_chance = self._trait_shares[column, trait] ** len(uses)
            if is_named or (column in columns and trait != "empty" and by_chance < _BY_CHANCE):
                return True
        return False

    @cached_property
    def _places(self) -> dict[str, int]:
        return {source: place for place, source in enumerate(sources_of(self.sketches))}

    @cached_property
    def _stated(self) -> np.ndarray:
        stated = np.zeros((len(self.sketches), len(self._places)), np.float32)
        for number, sketch in enumerate(self.sketches):
            stated[number, [self._places[gap.source] for gap in sketch.gaps]] = 1
        return stated

    @cached_property
    def _uses_of(self) -> dict[int, list[Use]]:
        uses = defaultdict(list)
        for use in self.uses:
            uses[use.sketch].append(use)
        return uses

    @cached_property
    def _trait_shares(self) -> dict[tuple[str, ...], float]:
        counts = Counter(tuple(trait) for use in self.uses for trait in use.traits)
        return {trait: count / len(self.uses) for trait, count in counts.items()}

    @cached_property
    def _binding(self) -> set[str]:
        """Columns in which the taught replies hardly ever pass over what the user just asked for."""
        asked = Counter(column for use in self.uses for column in use.heeded)
        ignored = Counter(column for use in self.uses for column, heeded in use.heeded.items() if not heeded)
        return {column for column, count in asked.items() if ignored[column] <= _RARELY * count}

    @cached_property
    def _is_scripted(self) -> bool:
        """Whether wordings come again, so that never being said in some case is evidence."""
        return len(self.sketches) < 0.6 * len(self.uses)

    @cached_property
    def _stray_counts(self) -> Counter[str]:
        return Counter(key for use in self.uses for key in self.sketches[use.sketch].strays)

    @cached_property
    def _varying(self) -> set[str]:
        """Strays that differed between replies to one request, as booking codes do. To repeat one invents."""
        by_request = defaultdict(list)
        for use in self.uses:
            if strays := self.sketches[use.sketch].strays:
                by_request[use.request].append(strays)
        groups = (group for group in by_request.values() if len(set(group)) > 1)
        return {key for group in groups for strays in group for key in strays if any(key not in s for s in group) and has_digit(key)}

    @cached_property
    def _echoes(self) -> set[str]:
        """Uncommon words that the bot only ever said after the user did."""
        said = Counter(stem for use in self.uses for stem in stems_of(value_key(" ".join(self.sketches[use.sketch].texts))))
        echoed = Counter(stem for use in self.uses for stem in use.echoes)
        return {stem for stem, count in echoed.items() if count == said[stem] <= max(1, _RARELY * len(self.uses))}
