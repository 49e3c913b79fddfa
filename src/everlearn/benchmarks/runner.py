"""One method on one stream, resumable from its last finished skill."""

import hashlib
import json
import logging
import os
import platform
import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from importlib import metadata
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

import filelock

from everlearn.benchmarks.files import CorpusFiles
from everlearn.benchmarks.scoring import score_dialogues, score_rows
from everlearn.benchmarks.streams import CLASS_STREAMS, SIZES, Stage, check_stream, drawn, load_stream
from everlearn.bot import Bot
from everlearn.errors import UsageError, import_extra, unknown
from everlearn.method import METHODS, method_type, role_of, small_model
from everlearn.metrics.lifelong import final_score, forgetting, learning_curve_area
from everlearn.progress import SILENT, Progress
from everlearn.store.files import write_atomically
from everlearn.understanding import FreeDecoder

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Run:
    stream: str
    method: str
    order: int = 1
    size: str = "small"
    seed: int = 0
    model: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    split: Literal["test", "valid"] = "test"
    decoding: Literal["free", "constrained"] = "free"

    def __post_init__(self) -> None:
        check_stream(self.stream, self.order, self.size)
        if (role_of(self.method) == "dialogue") != (self.stream == "dialogue"):
            suitable = (name for name in METHODS if role_of(name) != role_of(self.method))
            raise unknown(f"method for {self.stream}:", self.method, suitable)
        method_type(self.method).settings_type.resolve(self.settings, {})

    @property
    def lesson_settings(self) -> dict[str, Any]:
        """The size's cap on epochs, where the method has one, under what the user set."""
        has_cap = "max_epochs" in method_type(self.method).settings_type.model_fields
        return {**({"max_epochs": SIZES[self.size].max_epochs} if has_cap else {}), **self.settings}

    @property
    def name(self) -> str:
        """Differs between any two runs that could give different results."""
        digest = hashlib.sha256(json.dumps(asdict(self), sort_keys=True).encode()).hexdigest()
        return f"{self.stream}-{self.size}-{self.method}-order{self.order}-{digest[:8]}"

    @property
    def gives_skill(self) -> bool:
        return self.stream not in (*CLASS_STREAMS, "dialogue")

    @property
    def base_model(self) -> str | None:
        return self.model or (None if self.size == "full" else small_model(self.method))


@dataclass
class _Checkpoint:
    version: int = 0
    seconds: float = 0.0
    scores: list[list[dict[str, float]]] = field(default_factory=list)
    curve: list[list[float]] = field(default_factory=list)


class _CurveRecorder(Progress):
    """Takes a point at fixed intervals of training steps, and one at the lesson's end."""

    def __init__(
        self, shown: Progress, title: str, first_step: int, interval: int, measure: Callable[[], float]
    ):
        self._shown, self._title, self._interval, self._measure = shown, title, interval, measure
        self._first_step = self._step = first_step
        self._points: dict[int, float] = {}

    def start(self, activity: str, total: int) -> None:
        self._shown.start(f"{self._title}: {activity}", total)

    def advance(self, units: int = 1) -> None:
        self._shown.advance(units)

    def stepped(self) -> None:
        self._step += 1
        if (self._step - self._first_step) % self._interval == 0:
            self._points[self._step] = self._measure()

    def finish(self, measured: float | None) -> list[list[float]]:
        last = max(self._step, self._first_step + 1)  # A lesson with no steps to watch counts as one.
        if last not in self._points:
            self._points[last] = self._measure() if measured is None else measured
        return [[step, round(score, 2)] for step, score in self._points.items()]


def run_benchmark(
    run: Run, out: Path, data_dir: Path | None = None, progress: Progress = SILENT
) -> dict[str, Any]:
    """Finish a run, or return its result if it is finished. Everything is kept in `out / run.name`."""
    folder = out / run.name
    result_path = folder / "result.json"
    if result_path.is_file():
        logger.warning("%s is finished already. Delete it to run it again.", folder)
        return json.loads(result_path.read_bytes())
    machine = environment()
    stages = load_stream(run.stream, run.order, run.size, CorpusFiles(data_dir), run.split)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(folder / ".lock").acquire(timeout=0)
    except filelock.Timeout:
        raise UsageError(
            f"Another process is running {folder}. Wait for it, or choose another --out."
        ) from None
    with lock:
        result = _finish(run, stages, folder, progress) | machine
        write_atomically(result_path, json.dumps(result).encode() + b"\n")
        shutil.rmtree(folder / "bot")
        (folder / "checkpoint.json").unlink()
    return result


def _finish(run: Run, stages: Sequence[Stage], folder: Path, progress: Progress) -> dict[str, Any]:
    checkpoint_path, bot = folder / "checkpoint.json", Bot(folder / "bot")
    if checkpoint_path.is_file():
        done = _Checkpoint(**json.loads(checkpoint_path.read_bytes()))
        bot.rollback(done.version)  # A lesson may have committed without being scored.
        logger.warning("Resuming after skill %d of %d.", len(done.scores), len(stages))
    else:
        done = _Checkpoint()
        shutil.rmtree(bot.path, ignore_errors=True)
    for count in range(len(done.scores) + 1, len(stages) + 1):
        _learn_stage(run, bot, stages[:count], f"{count}/{len(stages)}", done, progress)
        write_atomically(checkpoint_path, json.dumps(asdict(done)).encode())
        bot.purge()
    return _result(run, bot, stages, done)


def _learn_stage(
    run: Run, bot: Bot, seen: Sequence[Stage], position: str, done: _Checkpoint, progress: Progress
) -> None:
    started, size, stage = time.perf_counter(), SIZES[run.size], seen[-1]

    def score(stage: Stage, rows: int | None = None) -> dict[str, float]:
        if run.stream == "dialogue":
            return score_dialogues(bot, stage.test, stage.skill, stage.lexicon)
        skill = stage.skill if run.gives_skill else None
        return score_rows(bot, drawn(stage.test, rows), skill, free=run.decoding == "free")

    recorder = _CurveRecorder(
        progress,
        f"{position} {stage.skill}",
        int(done.curve[-1][0]) if done.curve else 0,
        size.curve_interval,
        lambda: fmean(score(old, size.curve_rows)["score"] for old in seen),
    )
    bot.learn(
        stage.train,
        skill=stage.skill,
        method=run.method,
        model=run.base_model,
        seed=run.seed,
        settings=run.lesson_settings,
        validation=stage.validation,
        progress=recorder,
    )
    recorder.start("Scoring", len(seen))
    done.scores.append([])
    for old in seen:
        done.scores[-1].append(score(old))
        recorder.advance()
    done.curve += recorder.finish(fmean(cell["score"] for cell in done.scores[-1]) if stage.lexicon else None)
    done.version = bot.version
    done.seconds += time.perf_counter() - started


def _result(run: Run, bot: Bot, stages: Sequence[Stage], done: _Checkpoint) -> dict[str, Any]:
    matrix = [[cell["score"] for cell in row] for row in done.scores]
    last = done.scores[-1]
    (part,) = bot.history()[-1].parts.values()
    return {
        "stream": run.stream,
        "method": run.method,
        "order": run.order,
        "size": run.size,
        "score": round(final_score(matrix), 2),
        "lca": round(learning_curve_area(done.curve), 2),
        "forgetting": round(forgetting(matrix), 2),
        **{name: round(fmean(cell[name] for cell in last), 2) for name in last[0] if name != "score"},
        "skills": [stage.skill for stage in stages],
        "matrix": [[round(cell, 2) for cell in row] + [None] * (len(matrix) - len(row)) for row in matrix],
        "final": {
            s.skill: {k: round(v, 2) for k, v in cell.items()} for s, cell in zip(stages, last, strict=True)
        },
        "seconds": round(done.seconds, 1),
        "curve": done.curve,
        "split": run.split,
        "decoding": _decoding(run, bot),
        "seed": run.seed,
        "model": part.model and asdict(part.model),
        "settings": method_type(run.method).settings_type.resolve(run.lesson_settings, {}).model_dump(),
    }


def _decoding(run: Run, bot: Bot) -> str:
    if run.stream == "dialogue":
        return "greedy"
    return run.decoding if run.gives_skill and isinstance(bot.understander, FreeDecoder) else "constrained"


def environment() -> dict[str, Any]:
    torch = import_extra("torch", "bench")
    packages = ("everlearn", "numpy", "onnxruntime", "torch", "transformers")
    cpu = torch.cpu.get_capabilities()
    return {
        "versions": {"python": platform.python_version()}
        | {name: metadata.version(name) for name in packages},
        "hardware": {
            "cpu": cpu.get("cpu_name"),
            "cores": os.cpu_count(),
            "threads": torch.get_num_threads(),
            "bfloat16": bool(cpu.get("avx512_bf16") or cpu.get("amx_bf16")),
            "gpu": torch.cuda.get_device_name() if torch.cuda.is_available() else None,
        },
    }
