"""Streams: fixed sequences of skills, in several orders and sizes. They know nothing of methods."""

import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from everlearn.benchmarks.conversations import TASKS, lexicon, read_task
from everlearn.benchmarks.corpora import INTENT_CORPORA, SLOT_CORPORA, Split
from everlearn.benchmarks.files import CorpusFiles
from everlearn.dialogues import Dialogue
from everlearn.errors import unknown

ORDERS = range(1, 7)
_PAPER_ORDERS = {
    "intents": (
        "TOP-S1 HWU SNIPS BANKING CLINC TOP-S2 TOP-S3 ATIS",
        "BANKING HWU TOP-S1 TOP-S3 CLINC TOP-S2 SNIPS ATIS",
        "SNIPS ATIS TOP-S2 TOP-S3 CLINC BANKING HWU TOP-S1",
        "CLINC SNIPS TOP-S3 BANKING TOP-S2 HWU TOP-S1 ATIS",
        "BANKING TOP-S2 TOP-S1 ATIS TOP-S3 HWU CLINC SNIPS",
        "CLINC TOP-S1 TOP-S2 ATIS SNIPS HWU BANKING TOP-S3",
    ),
    "slots": (
        "MIT-MOVIE DSTC MIT-RESTAURANT SNIPS ATIS",
        "MIT-MOVIE SNIPS DSTC MIT-RESTAURANT ATIS",
        "ATIS MIT-MOVIE DSTC MIT-RESTAURANT SNIPS",
        "DSTC MIT-RESTAURANT MIT-MOVIE ATIS SNIPS",
        "MIT-MOVIE ATIS SNIPS MIT-RESTAURANT DSTC",
        "SNIPS ATIS MIT-RESTAURANT MIT-MOVIE DSTC",
    ),
}
# A corpus whose intents arrive in groups of a size, and are told apart with no skill given.
CLASS_STREAMS = {"banking-classes": ("BANKING", 7), "clinc-classes": ("CLINC", 15)}
STREAMS = (*_PAPER_ORDERS, "dialogue", *CLASS_STREAMS)


@dataclass(frozen=True)
class Size:
    intents: int | None
    train_rows: int | None
    test_rows: int | None
    curve_interval: int
    """Training steps between two points of the learning curve."""
    curve_rows: int
    dialogues: int | None
    """For training. A fifth as many validate, and every test dialogue is scored."""
    max_epochs: int
    """For a dialogue method that stops early."""


SIZES = {
    "small": Size(20, 400, 300, curve_interval=50, curve_rows=40, dialogues=150, max_epochs=20),
    "medium": Size(None, 2000, 1000, curve_interval=125, curve_rows=100, dialogues=400, max_epochs=30),
    "full": Size(None, None, None, curve_interval=200, curve_rows=200, dialogues=None, max_epochs=40),
}


@dataclass(frozen=True)
class Stage:
    """One lesson of a stream, and the rows that it is scored on from then on."""

    skill: str
    train: list[Any]
    test: list[Any]
    validation: list[Dialogue] | None = None
    lexicon: frozenset[str] | None = None
    """The values that count against a reply that states them wrongly."""

    @property
    def has_dialogues(self) -> bool:
        return isinstance(self.train[0], Dialogue)


def check_stream(stream: str, order: int, size: str) -> None:
    if stream not in STREAMS and not is_own(stream):
        raise unknown("stream", stream, [*STREAMS, "your own FILE.yml"])
    for kind, name, choices in (("order", order, ORDERS), ("size", size, SIZES)):
        if name not in choices:
            raise unknown(kind, name, choices)


def is_own(stream: str) -> bool:
    return stream.lower().endswith((".yml", ".yaml", ".json"))


def load_stream(stream: str, order: int, size: str, files: CorpusFiles, split: Split = "test") -> list[Stage]:
    check_stream(stream, order, size)
    if stream in CLASS_STREAMS:
        return [_cut(stage, SIZES[size]) for stage in _groups(*CLASS_STREAMS[stream], order, files, split)]
    if stream == "dialogue":
        return [_dialogue_stage(task, SIZES[size], files, split) for task in in_order(list(TASKS), order)]
    corpora = SLOT_CORPORA if stream == "slots" else INTENT_CORPORA
    return [
        _cut(Stage(skill, corpora[skill](files, "train"), corpora[skill](files, split)), SIZES[size])
        for skill in _PAPER_ORDERS[stream][order - 1].split()
    ]


def in_order[Row](lessons: list[Row], order: int) -> list[Row]:
    """For a stream that has one order. The others are seeded shuffles of it."""
    return lessons if order == 1 else random.Random(order).sample(lessons, len(lessons))


def _dialogue_stage(task: str, size: Size, files: CorpusFiles, split: Split) -> Stage:
    train, valid, test = (read_task(task, files, name) for name in ("train", "valid", split))
    valid = drawn(valid, size.dialogues and size.dialogues // 5)
    return Stage(task, drawn(train, size.dialogues), test, valid, lexicon(task, files))


def _groups(corpus: str, size: int, order: int, files: CorpusFiles, split: Split) -> Iterator[Stage]:
    train, test = (INTENT_CORPORA[corpus](files, name) for name in ("train", split))
    intents = sorted({row.intent or "" for row in train})
    random.Random(order).shuffle(intents)
    for number, start in enumerate(range(0, len(intents), size), start=1):
        group = intents[start : start + size]
        yield Stage(
            f"{corpus}-{number}",
            [row for row in train if row.intent in group],
            [row for row in test if row.intent in group],
        )


def _cut(stage: Stage, size: Size) -> Stage:
    train, test = stage.train, stage.test
    if size.intents:
        kept = dict(Counter(row.intent for row in train).most_common(size.intents))
        train, test = ([row for row in rows if row.intent in kept] for rows in (train, test))
    return Stage(stage.skill, drawn(train, size.train_rows), drawn(test, size.test_rows))


def drawn[Row](rows: list[Row], count: int | None) -> list[Row]:
    """The same random rows in every run and order."""
    return rows if count is None or count >= len(rows) else random.Random(0).sample(rows, count)
