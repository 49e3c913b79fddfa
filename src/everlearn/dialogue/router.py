"""Which skill a dialogue belongs to: naive Bayes over its table's columns and its words."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from everlearn.catalog import Edit
from everlearn.dialogue import renamed
from everlearn.dialogue.history import MAX_CHARACTERS
from everlearn.dialogue.index import index_of
from everlearn.dialogue.tokens import code_of, tokenize
from everlearn.dialogues import Dialogue, Turn
from everlearn.method import State
from everlearn.vectors import word_fits

_BUCKETS = 2**14
_TURNS_READ = 6
_FADING = 0.7
_HOLD_OF_THE_TOPIC = 5.0  # About two telling words, so that a user can change the subject.
_COLUMN_WEIGHT = 3.0
_STRAY_CHANCE = 0.005


@dataclass
class _Profile:
    words: np.ndarray = field(default_factory=lambda: np.zeros(_BUCKETS, np.float32))
    columns: Counter[str] = field(default_factory=Counter)
    dialogues: int = 0
    tables: int = 0

    def fit_of(self, columns: Sequence[str]) -> float:
        """The log-likelihood of a table's columns. Having no table says much less than having one."""
        if not columns:
            return float(np.log(1 - self.tables / (self.dialogues + 1))) / _COLUMN_WEIGHT
        shares = {column: count / self.tables for column, count in self.columns.items()}
        chances = [shares.get(column, 0.0) for column in columns]
        chances += [max(1 - share, 0.5) for column, share in shares.items() if column not in columns]
        return float(np.log(np.array(chances) + _STRAY_CHANCE).sum())


class Router:
    """Stores counts of hashed words, and the names of columns. Counts add up, so it needs no old text."""

    def __init__(self) -> None:
        self._profiles: dict[str, _Profile] = {}

    def learn(self, skill: str, dialogues: Sequence[Dialogue]) -> None:
        profile = self._profiles.setdefault(skill, _Profile())
        for dialogue in dialogues:
            columns = index_of(dialogue).columns
            profile.columns.update(columns)
            profile.dialogues += 1
            profile.tables += bool(columns)
            np.add.at(profile.words, [code for turn in dialogue.turns for code in _codes(turn)], 1)
        vars(self).pop("_word_fits", None)

    def route(self, dialogue: Dialogue) -> str:
        skills = list(self._profiles)
        if len(skills) == 1:
            return skills[0]
        columns = index_of(dialogue).columns
        scores = _COLUMN_WEIGHT * np.array([profile.fit_of(columns) for profile in self._profiles.values()])
        last, *before = (
            self._word_fits[_codes(turn)].sum(0) for turn in dialogue.turns[: -_TURNS_READ - 1 : -1]
        )
        earlier = sum(
            (_FADING**age * fits for age, fits in enumerate(before, start=1)), np.zeros(len(skills))
        )
        return skills[(scores + last + np.maximum(earlier - earlier.max(), -_HOLD_OF_THE_TOPIC)).argmax()]

    @cached_property
    def _word_fits(self) -> np.ndarray:
        return word_fits(np.stack([profile.words for profile in self._profiles.values()], axis=1))

    def edit(self, edit: Edit) -> None:
        self._profiles = renamed(self._profiles, edit)
        vars(self).pop("_word_fits", None)

    def state(self) -> State:
        profiles = self._profiles.items()
        return {
            "router.json": [[skill, p.columns, p.dialogues, p.tables] for skill, p in profiles],
            "router.safetensors": {str(number): p.words for number, (_, p) in enumerate(profiles)},
        }

    def restore(self, state: State) -> None:
        words = state["router.safetensors"]
        for number, (skill, columns, dialogues, tables) in enumerate(state["router.json"]):
            self._profiles[skill] = _Profile(words[str(number)].copy(), Counter(columns), dialogues, tables)


def _codes(turn: Turn) -> list[int]:
    tokens = tokenize(f"{turn.user[:MAX_CHARACTERS]} {(turn.system or '')[:MAX_CHARACTERS]}")
    return sorted({code_of(token.key) % _BUCKETS for token in tokens if token.is_word})
