"""Lexicons at work on a parse: tables and patterns find slots, and synonyms rewrite their values."""

import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from everlearn.catalog import Skill
from everlearn.examples import SlotValue
from everlearn.lexicon import Lexicon
from everlearn.patterns import SECONDS_FOR_A_TEXT, compiled
from everlearn.words import likeness, name_key, word_spans

logger = logging.getLogger(__name__)

_CHARACTERS_SEARCHED = 4096  # More than any method reads, so the user has been told of the cut.
_MOST_WORDS_IN_A_PHRASE = 32
_SURE = 0.9


class Matcher:
    """As in Rasa, every lexicon holds for the whole bot, and case does not count."""

    def __init__(self, lexicons: Mapping[str, Lexicon]) -> None:
        self._own_synonyms = {
            skill: {likeness(text): value for text, value in lexicon.synonyms.items()}
            for skill, lexicon in lexicons.items()
        }
        self._synonyms = {text: value for own in self._own_synonyms.values() for text, value in own.items()}
        self._phrases: dict[str, set[str]] = {}
        self._patterns: dict[str, list[str]] = {}
        for lexicon in lexicons.values():
            for name, phrases in lexicon.lookups.items():
                self._phrases.setdefault(name_key(name), set()).update(map(likeness, phrases))
            for name, patterns in lexicon.patterns.items():
                self._patterns.setdefault(name_key(name), []).extend(patterns)

    def completed(self, text: str, skill: Skill, found: Sequence[SlotValue]) -> list[SlotValue]:
        if not (self._synonyms or self._phrases or self._patterns):
            return list(found)
        head = text[:_CHARACTERS_SEARCHED]
        spans = [*self._in_tables(head, skill.slots, found), *self._by_patterns(head, skill.slots)]
        matches = [SlotValue(name, text[a:b], a, b, confidence=1.0) for name, a, b in spans]
        return [self._with_synonym(slot, skill.name) for slot in _merged(found, matches)]

    def _with_synonym(self, slot: SlotValue, skill: str) -> SlotValue:
        key = likeness(slot.value)
        value = self._own_synonyms.get(skill, {}).get(key) or self._synonyms.get(key)
        return slot if value is None else replace(slot, value=value, synonym=True)

    def _in_tables(
        self, text: str, names: Sequence[str], found: Sequence[SlotValue]
    ) -> Iterator[tuple[str, int, int]]:
        """A synonym finds no slot, but it completes one of which the method found a part."""
        tables = {name: table for name in names if (table := self._phrases.get(name_key(name)))}
        words = word_spans(text) if tables or (found and self._synonyms) else []
        for first, (start, _) in enumerate(words):
            for _, end in words[first : first + _MOST_WORDS_IN_A_PHRASE]:
                phrase = likeness(text[start:end])
                yield from ((name, start, end) for name, table in tables.items() if phrase in table)
                if phrase in self._synonyms:
                    inside = [slot for slot in found if start <= slot.start and slot.end <= end]
                    if len({slot.name for slot in inside}) == 1 and inside[0].value != text[start:end]:
                        yield inside[0].name, start, end

    def _by_patterns(self, text: str, names: Sequence[str]) -> Iterator[tuple[str, int, int]]:
        spent = 0.0
        for name in names:
            for pattern in map(compiled, self._patterns.get(name_key(name), ())):
                started = time.thread_time()
                try:
                    matches = list(pattern.finditer(text, timeout=max(SECONDS_FOR_A_TEXT - spent, 1e-3)))
                except TimeoutError:
                    logger.warning("A regular expression of %r took too long, and was skipped.", name)
                else:
                    yield from ((name, m.start(), m.end()) for m in matches if m[0].strip())
                spent += time.thread_time() - started


def _merged(found: Sequence[SlotValue], matches: Sequence[SlotValue]) -> list[SlotValue]:
    """Longest first, a match takes its span, unless the method has a better claim to it."""
    confirmed = {(match.name, match.start, match.end) for match in matches}

    def prevails(slot: SlotValue, match: SlotValue) -> bool:
        is_same_span = (slot.start, slot.end) == (match.start, match.end)
        if is_same_span and (slot.name, slot.start, slot.end) in confirmed:
            return True
        is_sure = slot.confidence is None or slot.confidence >= _SURE
        return is_sure and slot.start <= match.start and match.end <= slot.end

    kept, taken, covered = list(found), [], set[int]()
    for match in sorted(matches, key=lambda match: (match.start - match.end, match.start)):
        rivals = [slot for slot in kept if slot.start < match.end and match.start < slot.end]
        if covered.isdisjoint(span := range(match.start, match.end)):
            if any(prevails(slot, match) for slot in rivals):
                continue
            namesake = next((slot for slot in rivals if slot.name == match.name), match)
            taken.append(replace(match, role=namesake.role, group=namesake.group))
            kept = [slot for slot in kept if slot not in rivals]
            covered.update(span)
    return sorted(kept + taken, key=lambda slot: slot.start)
