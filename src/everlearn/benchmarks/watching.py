"""Following one lesson of a run: its learning curve, its checkpoints, and the time that is left."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from everlearn.progress import TRAINING, Keeping, Progress
from everlearn.store.files import write_atomically


@dataclass(frozen=True)
class Outlook:
    """The lessons to come, in multiples of this one's work, and how long that took at the last one's pace."""

    lessons_ahead: float
    seconds_at_last_pace: float


@dataclass
class LessonWatcher(Progress):
    """Takes a point at fixed intervals of training steps, and one at the lesson's end."""

    shown: Progress
    title: str
    folder: Path
    checkpoint_seconds: float
    outlook: Outlook
    interval: int
    measure: Callable[[], float]

    def __post_init__(self) -> None:
        self.folder.mkdir(exist_ok=True)
        self._path = self.folder / "curve.json"
        points, seconds = json.loads(self._path.read_bytes()) if self._path.is_file() else ([], 0)
        self._points: dict[int, float] = dict(points)
        self._started = time.perf_counter() - seconds
        self._step = self._trainings = 0

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._started

    def keeping(self) -> Keeping:
        self._trainings += 1
        return Keeping(self.folder / f"training-{self._trainings}.safetensors", self.checkpoint_seconds)

    def start(self, activity: str, total: int) -> None:
        self._is_training, self._total, self._done, self._skipped = activity == TRAINING, total, 0, 0
        self._activity_started = time.perf_counter()
        self.shown.start(f"{self.title}: {activity}", total)

    def skip(self, units: int) -> None:
        self._skipped = units
        self._step += units * self._is_training
        self.shown.skip(units)

    def advance(self, units: int = 1) -> None:
        self._done += units
        if self._is_training:
            pace = (time.perf_counter() - self._activity_started) / self._done
            lesson = max(pace * self._total, self.outlook.seconds_at_last_pace)
            left = pace * (self._total - self._skipped - self._done)
            self.shown.expect(left + lesson * self.outlook.lessons_ahead)
        self.shown.advance(units)

    def stepped(self) -> None:
        self._step += 1
        if self._step % self.interval == 0:
            self._points[self._step] = self.measure()
            write_atomically(self._path, json.dumps([list(self._points.items()), self.seconds]).encode())

    def curve(self, first_step: int, measured: float | None) -> list[list[float]]:
        last = max(self._step, 1)  # A lesson with no steps to watch counts as one.
        if last not in self._points:
            self._points[last] = self.measure() if measured is None else measured
        return [[first_step + step, round(score, 2)] for step, score in sorted(self._points.items())]
