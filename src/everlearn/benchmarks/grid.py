"""Many runs on Dask: in local processes, or on a cluster."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dask
import psutil
import torch
from distributed import Client, KilledWorker, LocalCluster, as_completed, get_worker

from everlearn.benchmarks.results import RESULT
from everlearn.benchmarks.runner import finished_result, keep_result, run_benchmark
from everlearn.benchmarks.runs import Run
from everlearn.errors import EverlearnError, UsageError, some
from everlearn.progress import SILENT, Progress

_BYTES_FOR_A_RUN = 8 * 2**30
_SECONDS_TO_CONNECT = 10


def run_grid(
    runs: Sequence[Run],
    out: Path,
    data_dir: Path | None,
    checkpoint_seconds: float,
    *,
    jobs: int | None = None,
    cluster: str | None = None,
    progress_for: Callable[[str], Progress] = lambda title: SILENT,
) -> Iterator[dict[str, Any]]:
    """Each result as it comes. A lost worker's run resumes on another, and a failure stops no other run."""
    waiting = []
    for run in runs:
        if result := finished_result(run, out):
            yield result
        else:
            waiting.append(run)
    if not waiting:
        return
    places, failures = (out.resolve(), data_dir and data_dir.resolve()), []
    with _client(cluster, min(len(waiting), jobs or _jobs_that_fit())) as client:
        futures = {
            client.submit(_work, run, *places, progress_for, checkpoint_seconds, pure=False, priority=-n): run
            for n, run in enumerate(waiting)
        }
        for future in as_completed(futures):
            run = futures[future]
            try:
                result = future.result()
            except (EverlearnError, OSError) as error:
                failures.append(f"{run.name}: {error}")
            except KilledWorker:
                failures.append(f"{run.name}: its workers kept dying. Try fewer --jobs, or more memory.")
            except Exception as error:  # Such as a GPU out of memory, or a fault in a user's method.
                failures.append(f"{run.name}: {error!r}. With --jobs 1 it shows its traceback.")
            else:
                if not (out / run.name / RESULT).is_file():  # The worker may have a disk of its own.
                    keep_result(run, out, result)
                yield result
    if failures:
        raise UsageError(f"{len(failures)} of {len(runs)} runs failed. {some(failures)}")


def _jobs_that_fit() -> int:
    if torch.cuda.is_available():
        return torch.cuda.device_count()
    return max(1, min(torch.get_num_threads(), psutil.virtual_memory().available // _BYTES_FOR_A_RUN))


@contextmanager
def _client(address: str | None, jobs: int) -> Iterator[Client]:
    if address:
        try:
            client = Client(address, timeout=_SECONDS_TO_CONNECT)
        except (OSError, ValueError) as error:
            raise UsageError(f"No Dask scheduler answers at {address} ({error}). Check --cluster.") from None
        with client:
            yield client
        return
    threads = max(1, torch.get_num_threads() // jobs)
    # Dask's defaults suit many short tasks: one thread for arithmetic, memory trimmed often, and a profiler.
    environment = {f"{library}_NUM_THREADS": threads for library in ("OMP", "MKL", "OPENBLAS")}
    suited = {"distributed.nanny.pre-spawn-environ": environment, "distributed.worker.profile.enabled": False}
    with (
        dask.config.set(suited),
        LocalCluster(
            n_workers=jobs,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            memory_limit=0,
            silence_logs=logging.CRITICAL,
        ) as local,
        Client(local) as client,
    ):
        yield client


def _work(
    run: Run, out: Path, data_dir: Path | None, progress_for: Callable[[str], Progress], seconds: float
) -> dict[str, Any]:
    worker = get_worker()
    if worker.state.nthreads > 1:
        raise UsageError("Runs in one process would share its random state. Start workers with --nthreads 1.")
    if torch.cuda.is_available() and isinstance(worker.name, int):  # Local workers are numbered.
        torch.cuda.set_device(worker.name % torch.cuda.device_count())
    return run_benchmark(run, out, data_dir, progress_for(f"{run.name} "), seconds)
