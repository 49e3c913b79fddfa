"""The protocol of methods that find an utterance's intent and slots."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from everlearn.examples import Example, Guess, Parse
from everlearn.lesson import Collision
from everlearn.method import Material, Method

RANKING_LENGTH = 10
REFUSAL = ""
"""Stands among a skill's intents for "out of scope". No real intent is blank."""


class Understander(Method[Example]):
    role = "understanding"

    @abstractmethod
    def parse(self, texts: Sequence[str], skill: str | None) -> list[Parse]:
        """Answer with taught names and spans of the text only. No text is blank."""


@runtime_checkable
class Sampler(Protocol):
    """A method that can write its own examples."""

    def sample(self, skill: str, count: int, seed: int) -> list[Example]: ...


@runtime_checkable
class CollisionFinder(Protocol):
    """A method that can tell which of its intents are hard to tell apart."""

    def collisions(self) -> list[Collision]: ...


@dataclass(frozen=True)
class Answer:
    """An intent and (slot, value) pairs, with no promise that they are valid."""

    intent: str | None = None
    pairs: tuple[tuple[str, str], ...] = ()


@runtime_checkable
class FreeDecoder(Protocol):
    """A method that can also answer in unconstrained text, which is how the paper scores it."""

    def decode_freely(self, texts: Sequence[str], skill: str) -> list[Answer]: ...


def has_slots(material: Material[Example]) -> bool:
    return any(row.slots for rows in material.skills.values() for row in rows)


def cut_warning(count: int, max_tokens: int) -> str:
    return f"{count} text(s) were cut: only the first {max_tokens} tokens are read."


def pooled_ranking(guesses: Iterable[Guess]) -> tuple[Guess, ...]:
    """Rank intents best first. Those of one name pool their confidence under the likeliest skill."""
    totals: Counter[str] = Counter()
    skills: dict[str, str] = {}
    for guess in sorted(guesses, key=lambda guess: -guess.confidence):
        totals[guess.intent] += guess.confidence  # type: ignore[assignment]
        skills.setdefault(guess.intent, guess.skill)
    best = totals.most_common(RANKING_LENGTH)
    return tuple(Guess(intent, skills[intent], round(min(total, 1.0), 4)) for intent, total in best)


def parse_from(text: str, guesses: Iterable[Guess], slots_only: str | None) -> Parse:
    """With no slots yet. `slots_only` is the likeliest skill, if that has no intents."""
    pooled = pooled_ranking(guesses)
    ranking = tuple(guess for guess in pooled if guess.intent != REFUSAL)
    if slots_only is not None:
        return Parse(text, slots_only, ranking=ranking)
    if pooled[0].intent == REFUSAL:
        return Parse(text, ranking=ranking)
    return Parse(text, ranking[0].skill, ranking[0].intent, ranking[0].confidence, ranking)
