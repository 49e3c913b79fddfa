"""A run's result: the line that `bench --json` prints."""

import os
import platform
from collections.abc import Mapping, Sequence
from importlib import metadata
from statistics import fmean
from typing import Any

from everlearn.benchmarks.runs import Run
from everlearn.errors import import_extra
from everlearn.metrics.lifelong import final_score, forgetting, learning_curve_area

RESULT = "result.json"
SPECIMENS = "specimens.json"


def summary(
    run: Run,
    skills: Sequence[str],
    scores: Sequence[Sequence[Mapping[str, float]]],
    curve: Sequence[Sequence[float]],
    seconds: float,
) -> dict[str, Any]:
    matrix, last = [[cell["score"] for cell in row] for row in scores], scores[-1]
    others = dict.fromkeys(name for cell in last for name in cell if name != "score")
    # A method that is taught everything at once has only the last row.
    rows: list[list[float]] = [[]] * (len(skills) - len(matrix)) + matrix
    return {
        "stream": run.stream_name,
        "method": run.method_name,
        "order": run.order,
        "size": run.size,
        "score": round(final_score(matrix), 2),
        "lca": round(learning_curve_area(curve), 2),
        "forgetting": round(forgetting(matrix), 2),
        **{name: round(fmean(cell[name] for cell in last if name in cell), 2) for name in others},
        "skills": list(skills),
        "matrix": [[round(cell, 2) for cell in row] + [None] * (len(skills) - len(row)) for row in rows],
        "final": {s: {k: round(v, 2) for k, v in cell.items()} for s, cell in zip(skills, last, strict=True)},
        "seconds": round(seconds, 1),
        "curve": curve,
        "split": run.split,
        "seed": run.seed,
        "hashes": run.hashes,
        "set": run.given_settings,
        "settings": run.resolved_settings.model_dump(),
    }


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
            "processes": torch.distributed.get_world_size() if torch.distributed.is_initialized() else 1,
            "bfloat16": bool(cpu.get("avx512_bf16") or cpu.get("amx_bf16")),
            "gpu": torch.cuda.get_device_name() if torch.cuda.is_available() else None,
        },
    }
