"""Bots as people really make them, built from the public corpora.

Each has a few intents with few and uneven examples. Its traffic has typos and product names, and
much of it is out of scope: the corpus's withheld intents, other domains, and keyboard noise.
"""

import random
import string
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from everlearn.benchmarks.corpora import INTENT_CORPORA, Split, clinc_out_of_scope
from everlearn.benchmarks.files import CorpusFiles
from everlearn.examples import Example

# For each corpus, others whose topics it does not share.
_UNRELATED = {
    "ATIS": ("BANKING", "HWU"),
    "BANKING": ("HWU", "SNIPS"),
    "CLINC": (),
    "HWU": ("BANKING",),
    "SNIPS": ("BANKING", "ATIS"),
    "TOP-S3": ("BANKING",),
}
_PRODUCTS = ("Zenvo", "FlexiGo", "the Qubix app", "MyNorda", "Pro-X2", "Kalo Plus")
_TRAFFIC_OF_EACH_KIND = 150


@dataclass(frozen=True)
class Condition:
    corpus: str
    intents: int
    rows: tuple[int, int]
    """The fewest and the most examples that an intent has."""


@dataclass(frozen=True)
class Trial:
    lesson: list[Example]
    in_scope: list[Example]
    near: list[str]
    far: list[str]
    noise: list[str]


class Corpora:
    def __init__(self, files: CorpusFiles, split: Split = "valid") -> None:
        self.train: dict[str, dict[str | None, list[Example]]] = {name: {} for name in _UNRELATED}
        self.valid, self._unrelated = {}, {}
        for name in _UNRELATED:
            for row in INTENT_CORPORA[name](files, "train"):
                self.train[name].setdefault(row.intent, []).append(row)
            valid = INTENT_CORPORA[name](files, split)
            self.valid[name] = [_as_typed(row, random.Random(number)) for number, row in enumerate(valid)]
        splits = ("train", "valid") if split == "valid" else ("test",)
        general = [row for part in splits for row in clinc_out_of_scope(files, part)][:200]
        for name, others in _UNRELATED.items():
            rows = [row for other in others for row in random.Random(0).sample(self.valid[other], 200)]
            self._unrelated[name] = [row.text for row in rows + (general if name != "HWU" else [])]
        self._noise = list(_noise(random.Random(int(split == "test")), 200))

    def trial(self, condition: Condition, seed: int) -> Trial:
        draw, by_intent = random.Random(seed), self.train[condition.corpus]
        usable = [i for i in by_intent if condition.intents >= len(by_intent) or len(by_intent[i]) >= 20]
        intents = set(draw.sample(usable, min(condition.intents, len(usable))))
        fewest, most = condition.rows
        lesson = []
        for intent in filter(intents.__contains__, by_intent):
            lesson += _some(by_intent[intent], round(fewest * (most / fewest) ** draw.random()), draw)
        valid = self.valid[condition.corpus]
        is_whole = len(intents) == len(by_intent)
        return Trial(
            lesson,
            _some(
                [row for row in valid if row.intent in intents],
                _TRAFFIC_OF_EACH_KIND * (4 if is_whole else 1),
                draw,
            ),
            _some(
                [row.text for row in valid if row.intent not in intents and not is_whole],
                _TRAFFIC_OF_EACH_KIND,
                draw,
            ),
            _some(self._unrelated[condition.corpus], _TRAFFIC_OF_EACH_KIND, draw),
            _some(self._noise, 30, draw),
        )


def _some(items: Sequence, count: int, draw: random.Random) -> list:
    return draw.sample(items, min(count, len(items)))


def _as_typed(row: Example, draw: random.Random) -> Example:
    """One row in five gets a typo, and one in ten a product's name."""
    text, chance = row.text, draw.random()
    if chance < 0.2 and len(text) > 8:
        at = draw.randrange(1, len(text) - 2)
        slip = draw.choice([text[at + 1] + text[at], text[at + 1], text[at] + text[at : at + 2]])
        text = text[:at] + slip + text[at + 2 :]
    elif chance < 0.3:
        text = f"{text.rstrip('?.')} {draw.choice(['on', 'with', 'in'])} {draw.choice(_PRODUCTS)}"
    return replace(row, text=text)


def _noise(draw: random.Random, count: int) -> Iterator[str]:
    for _ in range(count):
        alphabet = draw.choice([string.ascii_lowercase] * 3 + [string.punctuation, string.digits + "xz#"])
        words = ("".join(draw.choices(alphabet, k=draw.randint(1, 7))) for _ in range(draw.randint(1, 3)))
        yield " ".join(words) if draw.random() < 0.8 else draw.choice(alphabet) * draw.randint(1, 5)
