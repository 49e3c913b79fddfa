"""Progress on standard error: a bar in a terminal, and an occasional line in a log."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from everlearn.cli.output import complain, printable
from everlearn.progress import Progress

_SECONDS_TO_FIRST_LINE = 5
_SECONDS_BETWEEN_LINES = 30


@contextmanager
def shown_progress() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield _Lines()
        return
    bar = _Bar()
    with bar.display:
        yield bar


class _Bar(Progress):
    def __init__(self) -> None:
        from rich import console, progress

        self.display = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeElapsedColumn(),
            progress.TimeRemainingColumn(),
            progress.TextColumn("left"),
            console=console.Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        self._task = self.display.add_task("Loading", total=None)

    def start(self, activity: str, total: int) -> None:
        self.display.reset(self._task, total=total, description=printable(activity))

    def advance(self, units: int = 1) -> None:
        self.display.advance(self._task, units)


class _Lines(Progress):
    def start(self, activity: str, total: int) -> None:
        self._activity, self._total, self._done = activity, total, 0
        self._started = time.monotonic()
        self._next_line = self._started + _SECONDS_TO_FIRST_LINE

    def advance(self, units: int = 1) -> None:
        self._done += units
        now = time.monotonic()
        if now >= self._next_line and 0 < self._done < self._total:
            left = timedelta(seconds=round((now - self._started) * (self._total / self._done - 1)))
            complain(f"{self._activity}: {self._done}/{self._total}, about {left} left")
            self._next_line = now + _SECONDS_BETWEEN_LINES
