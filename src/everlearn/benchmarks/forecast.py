"""The time that a run has left, from the words that it has still to train on and to score."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from everlearn.benchmarks.streams import Size, Stage, drawn
from everlearn.examples import Example
from everlearn.training.settings import TrainingSettings

_WORDS_IN_A_PROMPT = 10
_COST_OF_SCORING = 1 / 3  # Against training, which also goes backwards. It stands until a scoring is timed.
_COST_OF_WRITING = 1  # Likewise. It goes a token at a time, and some of what it writes is dropped.


@dataclass(frozen=True)
class Load:
    """A lesson's steps, and the words in a step, a point of its curve, its last scoring and its writing."""

    steps: int
    step: float
    point: int
    scoring: int
    writing: float


@dataclass
class Forecast:
    loads: Sequence[Load]
    """This lesson's, and then those of the lessons to come."""
    interval: int
    scoring_pace: float = 0.0
    """Seconds for a word, once a scoring has been timed."""

    def seconds_left(self, steps_done: int, step_seconds: float, preparing_seconds: float) -> float:
        """`preparing_seconds` went before this lesson's first step, as on writing pseudo examples."""
        now, *ahead = self.loads
        pace = step_seconds / now.step
        pace_ahead = pace + preparing_seconds / (now.steps * now.step)
        untimed_writing = 0 if now.writing else sum(load.writing for load in ahead)
        scored = sum(load.scoring + math.ceil(load.steps / self.interval) * load.point for load in self.loads)
        scored -= steps_done // self.interval * now.point
        return (
            max(0, now.steps - steps_done) * step_seconds
            + sum(load.steps * load.step for load in ahead) * pace_ahead
            + untimed_writing * _COST_OF_WRITING * pace
            + scored * (self.scoring_pace or _COST_OF_SCORING * pace)
        )


def loads_of(lessons: Sequence[Sequence[Stage]], size: Size, settings: TrainingSettings) -> list[Load]:
    loads = []
    labels_by_skill: list[int] = []
    old_row_words: list[float] = []
    point = scoring = 0
    for lesson in lessons:
        rows = [row for stage in lesson for row in stage.train]
        row_words, replayed_words, writing = _words(rows) / len(rows), 0.0, 0.0
        if old_row_words:
            replayed_words = settings.planned_replay(len(rows), labels_by_skill) * fmean(old_row_words)
            writing = settings.planned_writing(len(rows), labels_by_skill) * fmean(old_row_words)
        point += sum(_words(drawn(stage.test, size.curve_rows)) for stage in lesson)
        scoring += sum(_words(stage.test) for stage in lesson)
        steps = settings.steps_for(len(rows), any(row.slots for row in rows))
        step = len(rows) / settings.steps_in_an_epoch(len(rows)) * (row_words + replayed_words)
        loads.append(Load(steps, step, point, scoring, writing))
        labels_by_skill.append(len({row.intent for row in rows}))
        old_row_words.append(row_words)
    return loads


def _words(rows: Sequence[Example]) -> int:
    return sum(_WORDS_IN_A_PROMPT + len(row.text.split()) for row in rows)
