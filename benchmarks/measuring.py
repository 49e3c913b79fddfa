"""What the timing scripts share: their options, their output, and the cost of a whole process."""

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.request import urlopen

import psutil

from everlearn.benchmarks.files import CorpusFiles

EVERLEARN = (sys.executable, "-m", "everlearn")


class Cost(NamedTuple):
    seconds: float
    peak_mb: int


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data-dir", type=Path, help="The corpora's folder. By default they are downloaded.")
    return parser


def show(**figures: object) -> None:
    print(json.dumps(figures), flush=True)


def run_studies(studies: type, description: str | None) -> None:
    """Each public method of `studies` is one, and returns its figures or yields several sets of them."""
    names = [name for name in vars(studies) if not name.startswith("_")]
    parser = parser_for(description)
    parser.add_argument("--split", choices=("test", "valid"), default="test")
    parser.add_argument("--studies", nargs="+", choices=names, default=names)
    options = parser.parse_args()
    for name in options.studies:
        with tempfile.TemporaryDirectory() as folder:
            found = getattr(studies(CorpusFiles(options.data_dir), options.split, Path(folder)), name)()
            for figures in [found] if isinstance(found, dict) else found:
                rounded = json.loads(json.dumps(figures), parse_float=lambda digits: round(float(digits), 2))
                show(study=name, split=options.split, **rounded)


def write_rows(path: Path, rows: Iterable[Any]) -> Path:
    path.write_text("".join(json.dumps(row.to_json()) + "\n" for row in rows), "utf-8")
    return path


def seconds_of(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def run(*command: object) -> None:
    subprocess.run(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True)


def peak_mb(process: psutil.Process) -> int:
    """So far. Where the system keeps no peak, the present size."""
    with suppress(OSError, IndexError):
        status = Path(f"/proc/{process.pid}/status").read_text("ascii")
        return round(int(status.split("VmHWM:")[1].split()[0]) / 1000)
    return round(process.memory_info().rss / 1e6)


def cost_of(*command: object) -> Cost:
    """Its memory is read a hundred times a second."""
    started, peak = time.perf_counter(), 0
    with psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        while child.poll() is None:
            peak = max(peak, peak_mb(child))
            time.sleep(0.01)
    if child.returncode:
        raise SystemExit(f"This failed: {command}")
    return Cost(round(time.perf_counter() - started, 2), peak)


def in_fresh_process[Result](function: Callable[..., Result], *arguments: object) -> Result:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


@contextmanager
def serving(bot: os.PathLike[str]) -> Iterator[tuple[psutil.Process, int, float]]:
    """The server, its port, and the seconds from its start to its first answer."""
    started = time.perf_counter()
    command = [*EVERLEARN, "serve", bot, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            port = int(process.stderr.readline().rpartition(":")[2])
            urlopen(f"http://127.0.0.1:{port}/status").close()
            yield psutil.Process(process.pid), port, time.perf_counter() - started
        finally:
            process.terminate()
