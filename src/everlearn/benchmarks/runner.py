"""Carrying out a run, in a folder from which it resumes."""

import json
import logging
import math
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

import filelock

from everlearn.benchmarks.diversity import diversity_of
from everlearn.benchmarks.forecast import Forecast, loads_of
from everlearn.benchmarks.results import RESULT, SPECIMENS, environment, summary
from everlearn.benchmarks.runs import Run
from everlearn.benchmarks.scoring import score_dialogues, score_rows
from everlearn.benchmarks.streams import SIZES, Stage, drawn
from everlearn.benchmarks.watching import LessonWatcher
from everlearn.bot import Bot
from everlearn.errors import UsageError
from everlearn.formats.gathering import Gathered
from everlearn.progress import CHECKPOINT_SECONDS, SILENT, Progress
from everlearn.store.files import write_atomically
from everlearn.training.settings import TrainingSettings
from everlearn.training.team import joined_team, team
from everlearn.understanding import FreeDecoder, Sampler

logger = logging.getLogger(__name__)


@dataclass
class _Checkpoint:
    version: int = 0
    seconds: float = 0.0
    scores: list[list[dict[str, float]]] = field(default_factory=list)
    curve: list[list[float]] = field(default_factory=list)
    lesson_ends: list[int] = field(default_factory=list)
    pace: float = 0.0
    """The last scoring's seconds for a word."""
    first_skill: list[list[dict[str, Any]]] = field(default_factory=list)
    """What the method wrote for it after each lesson."""


def finished_result(run: Run, out: Path) -> dict[str, Any] | None:
    if not (path := out / run.name / RESULT).is_file():
        return None
    logger.warning("%s is finished already. Delete it to run it again.", path.parent)
    return json.loads(path.read_bytes())


def keep_result(run: Run, out: Path, result: dict[str, Any]) -> None:
    (out / run.name).mkdir(parents=True, exist_ok=True)
    write_atomically(out / run.name / RESULT, json.dumps(result).encode() + b"\n")


def run_benchmark(
    run: Run,
    out: Path,
    data_dir: Path | None = None,
    progress: Progress = SILENT,
    checkpoint_seconds: float = CHECKPOINT_SECONDS,
) -> dict[str, Any]:
    """Finish a run, or return its result if it is finished. Everything is kept in `out / run.name`."""
    if result := finished_result(run, out):
        return result
    run.load_method()
    folder, stages, members = out / run.name, run.stages(data_dir), joined_team()
    folder.mkdir(parents=True, exist_ok=True)
    if members.rank:  # The others follow the first in copies of its folder, which they throw away.
        with tempfile.TemporaryDirectory() as scratch:
            members.wait_for_all()
            copy = shutil.copytree(folder, Path(scratch) / "run", ignore=shutil.ignore_patterns(".lock"))
            members.wait_for_all()
            return _Runner(run, stages, copy, SILENT, math.inf).finish()
    try:
        lock = filelock.FileLock(folder / ".lock").acquire(timeout=0)
    except filelock.Timeout:
        raise UsageError(
            f"Another process is running {folder}. Wait for it, or choose another --out."
        ) from None
    with lock:
        members.wait_for_all()
        members.wait_for_all()  # They have their copies.
        result = _Runner(run, stages, folder, progress, checkpoint_seconds).finish()
        keep_result(run, out, result)
        shutil.rmtree(folder / "bot")
        (folder / "checkpoint.json").unlink()
    return result


@dataclass
class _Runner:
    run: Run
    stages: Sequence[Stage]
    folder: Path
    progress: Progress
    checkpoint_seconds: float

    def finish(self) -> dict[str, Any]:
        run, path = self.run, self.folder / "checkpoint.json"
        self.bot = bot = Bot(self.folder / "bot")
        lessons = [self.stages] if run.kind.starts_afresh else [[stage] for stage in self.stages]
        self.loads = []
        if isinstance(settings := run.resolved_settings, TrainingSettings) and not run.has_dialogues:
            self.loads = loads_of(lessons, SIZES[run.size], settings)
        if path.is_file():
            done = _Checkpoint(**json.loads(path.read_bytes()))
            bot.rollback(done.version)  # A lesson may have committed without being scored.
            logger.warning("Resuming after lesson %d of %d.", len(done.scores), len(lessons))
        else:
            done = _Checkpoint()
            shutil.rmtree(bot.path, ignore_errors=True)
        for number in range(len(done.scores), len(lessons)):
            self._learn(lessons, number, done)
            write_atomically(path, json.dumps(asdict(done)).encode())
            bot.purge()
            shutil.rmtree(self.folder / f"lesson-{number + 1}")
        analyses = self._keep_specimens(done) if done.first_skill and not team().rank else {}
        (part,) = bot.history()[-1].parts.values()
        return {
            **summary(run, [stage.skill for stage in self.stages], done.scores, done.curve, done.seconds),
            "lesson_ends": done.lesson_ends,
            **analyses,
            "decoding": self._decoding(),
            "model": part.model and asdict(part.model),
            **environment(),
        }

    def _learn(self, lessons: Sequence[Sequence[Stage]], number: int, done: _Checkpoint) -> None:
        run, size, lesson = self.run, SIZES[self.run.size], lessons[number]
        seen = [stage for earlier in lessons[: number + 1] for stage in earlier]
        forecast = Forecast(self.loads[number:], size.curve_interval, done.pace) if self.loads else None
        watcher = LessonWatcher(
            self.progress,
            f"{number + 1}/{len(lessons)} {lesson[0].skill if len(lesson) == 1 else 'All skills'}",
            self.folder / f"lesson-{number + 1}",
            self.checkpoint_seconds,
            forecast,
            size.curve_interval,
            lambda: fmean(self._score(old, size.curve_rows)["score"] for old in seen),
        )
        rows = [(stage.skill, row) for stage in lesson for row in stage.train]
        self.bot.learn(
            Gathered(dialogues=rows) if run.has_dialogues else Gathered(examples=rows),
            skill=lesson[0].skill if len(lesson) == 1 else None,
            method=run.method_name,
            model=run.base_model,
            seed=run.seed,
            settings=run.lesson_settings,
            validation=lesson[0].validation,
            progress=watcher,
        )
        watcher.start("Scoring", len(seen))
        done.scores.append(scores := [])
        scoring_began = watcher.seconds
        for old in seen:
            scores.append(self._score(old))
            watcher.advance()
        if forecast:
            done.pace = (watcher.seconds - scoring_began) / forecast.loads[0].scoring
        measured = fmean(cell["score"] for cell in scores) if run.has_dialogues else None
        done.curve += watcher.curve(int(done.curve[-1][0]) if done.curve else 0, measured)
        done.lesson_ends.append(int(done.curve[-1][0]))
        done.version = self.bot.version
        done.seconds += watcher.seconds
        if run.gives_skill and isinstance(self.bot.understander, Sampler):
            from everlearn.benchmarks.specimens import written_for

            done.first_skill.append(written_for(self.bot.understander, seen[0], run.seed))

    def _keep_specimens(self, done: _Checkpoint) -> dict[str, Any]:
        from everlearn.benchmarks.specimens import specimens_of

        specimens = specimens_of(self.bot.understander, self.stages, self.run.seed, done.first_skill)
        write_atomically(self.folder / SPECIMENS, json.dumps(specimens).encode())
        return {"dist_n": diversity_of(specimens)}

    def _score(self, stage: Stage, rows: int | None = None) -> dict[str, float]:
        if self.run.has_dialogues:
            return score_dialogues(self.bot, stage.test, stage.skill, stage.lexicon)
        skill = stage.skill if self.run.gives_skill else None
        return score_rows(self.bot, drawn(stage.test, rows), skill, free=self.run.decoding == "free")

    def _decoding(self) -> str:
        if self.run.has_dialogues:
            return "greedy"
        is_free = self.run.gives_skill and isinstance(self.bot.understander, FreeDecoder)
        return self.run.decoding if is_free else "constrained"
