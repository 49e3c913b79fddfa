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
        yield Lines()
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
            progress.TextColumn("left{task.fields[in_all]}"),
            console=console.Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        self._task = self.display.add_task("Loading", total=None, in_all="")

    def start(self, activity: str, total: int) -> None:
        self.display.reset(self._task, total=total, description=printable(activity))

    def advance(self, units: int = 1) -> None:
        self.display.advance(self._task, units)

    def skip(self, units: int) -> None:
        self.display.reset(self._task, completed=units)

    def expect(self, seconds: float) -> None:
        self.display.update(self._task, in_all=_in_all(seconds))


class Lines(Progress):
    def __init__(self, title: str = "") -> None:
        self._title, self._in_all = title, ""

    def start(self, activity: str, total: int) -> None:
        self._activity, self._total, self._done, self._skipped = activity, total, 0, 0
        self._started = time.monotonic()
        self._next_line = self._started + _SECONDS_TO_FIRST_LINE

    def skip(self, units: int) -> None:
        self._done = self._skipped = units

    def expect(self, seconds: float) -> None:
        self._in_all = _in_all(seconds)

    def advance(self, units: int = 1) -> None:
        self._done += units
        now = time.monotonic()
        if now >= self._next_line and self._skipped < self._done < self._total:
            pace = (now - self._started) / (self._done - self._skipped)
            left = timedelta(seconds=round(pace * (self._total - self._done)))
            position = f"{self._title}{self._activity}: {self._done}/{self._total}"
            complain(f"{position}, about {left} left{self._in_all}")
            self._next_line = now + _SECONDS_BETWEEN_LINES


def _in_all(seconds: float) -> str:
    return f", and {timedelta(seconds=round(seconds))} in the whole run"
