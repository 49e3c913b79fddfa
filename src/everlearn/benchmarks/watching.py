"""Following one lesson of a run: its learning curve, its checkpoints, and the time that is left."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from everlearn.benchmarks.forecast import Forecast
from everlearn.progress import TRAINING, Keeping, Progress
from everlearn.store.files import write_atomically


@dataclass
class LessonWatcher(Progress):
    """Takes a point at fixed intervals of training steps, and one at the lesson's end."""

    shown: Progress
    title: str
    folder: Path
    checkpoint_seconds: float
    forecast: Forecast | None
    interval: int
    measure: Callable[[], float]

    def __post_init__(self) -> None:
        self.folder.mkdir(exist_ok=True)
        self._path = self.folder / "curve.json"
        points, seconds = json.loads(self._path.read_bytes()) if self._path.is_file() else ([], 0)
        self._points: dict[int, float] = dict(points)
        self._started = time.perf_counter() - seconds
        self._step = self._trainings = 0
        self._first_activity_started: float | None = None

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._started

    def keeping(self) -> Keeping:
        self._trainings += 1
        return Keeping(self.folder / f"training-{self._trainings}.safetensors", self.checkpoint_seconds)

    def start(self, activity: str, total: int) -> None:
        self._is_training, self._done, self._measuring_seconds = activity == TRAINING, 0, 0.0
        self._activity_started = time.perf_counter()
        self._first_activity_started = self._first_activity_started or self._activity_started
        self._preparing_seconds = self._activity_started - self._first_activity_started
        self.shown.start(f"{self.title}: {activity}", total)

    def skip(self, units: int) -> None:
        self._step += units * self._is_training
        self.shown.skip(units)

    def advance(self, units: int = 1) -> None:
        self._done += units
        if self._is_training and self.forecast:
            pace = (time.perf_counter() - self._activity_started - self._measuring_seconds) / self._done
            self.shown.expect(self.forecast.seconds_left(self._step + units, pace, self._preparing_seconds))
        self.shown.advance(units)

    def stepped(self) -> None:
        self._step += 1
        if self._step % self.interval == 0:
            started = time.perf_counter()
            self._points[self._step] = self.measure()
            self._measuring_seconds += (seconds := time.perf_counter() - started)
            if self.forecast and not self.forecast.scoring_pace:  # A whole scoring is the better guide.
                self.forecast.scoring_pace = seconds / self.forecast.loads[0].point
            write_atomically(self._path, json.dumps([list(self._points.items()), self.seconds]).encode())

    def curve(self, first_step: int, measured: float | None) -> list[list[float]]:
        last = max(self._step, 1)  # A lesson with no steps to watch counts as one.
        if last not in self._points:
            self._points[last] = self.measure() if measured is None else measured
        return [[first_step + step, round(score, 2)] for step, score in sorted(self._points.items())]
