"""Rows a second of PCLL's training at batch 64, against a plain Transformers implementation.

Every variant trains on the same rows with dropout off, in a process of its own, one after another.
"""

import argparse
import json
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import torch
import transformers

from benchmarks.plain_pcll import plain_loss
from everlearn.benchmarks.corpora import INTENT_CORPORA
from everlearn.benchmarks.files import CorpusFiles
from everlearn.benchmarks.streams import drawn
from everlearn.examples import Example
from everlearn.method import Material
from everlearn.pretrained import Pretrained
from everlearn.progress import Progress
from everlearn.training.loop import shuffled_batches
from everlearn.understanding.language.prompts import Task
from everlearn.understanding.pcll.method import Pcll
from everlearn.understanding.pcll.settings import PcllSettings

BATCH = 64
EXACT = {"preset": "paper", "dropout": False}
VARIANTS = {
    "plain": EXACT | {"precision": "float32"},
    "default": {},
    "default-float32": {"precision": "float32"},
    "exact": EXACT,
    "exact-float32": EXACT | {"precision": "float32"},
}


class Stopwatch(Progress):
    def __init__(self) -> None:
        self.times: list[float] = []

    def stepped(self) -> None:
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        self.times.append(time.perf_counter())


def train_plainly(method: Pcll, model: Pretrained, rows: list[Example], stopwatch: Stopwatch) -> None:
    network = method.network
    for part in (network.solver, network.encoder):  # Transformers' own model, with nothing tuned.
        part.causal = transformers.AutoModelForCausalLM.from_pretrained(model.folder()).to(part.device)
    task = Task("task", "intent", "task")
    task.add_labels(row.intent for row in rows)
    batches = shuffled_batches([method.prompter.sentence(task, row) for row in rows], BATCH)
    optimizer = torch.optim.Adam(network.parameters(), lr=5e-5, betas=(0.9, 0.98))
    for _ in range(len(rows) // BATCH):
        optimizer.zero_grad()
        (plain_loss(network, None, next(batches), [], 1.0, method.settings) / BATCH).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()
        stopwatch.stepped()


def measure(variant: str, model_name: str, rows: list[Example]) -> dict[str, float]:
    model, stopwatch = Pretrained.find(model_name), Stopwatch()
    method = Pcll(model, PcllSettings.resolve(VARIANTS[variant] | {"batch_size": BATCH, "epochs": 1}, {}))
    torch.manual_seed(0)
    if variant == "plain":
        train_plainly(method, model, rows, stopwatch)
    else:
        method.learn(Material({"task": rows}, progress=stopwatch))
    first, *rest = stopwatch.times  # The first step allocates the optimiser's state.
    return {
        "rows_per_second": round(BATCH * len(rest) / (rest[-1] - first), 2),
        "peak_gb": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20, 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", type=Path)
    parser.add_argument("--model", default="distilbert/distilgpt2")
    parser.add_argument("--corpus", choices=INTENT_CORPORA, default="CLINC")
    parser.add_argument("--steps", type=int, default=4)
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    options = parser.parse_args()
    corpus = INTENT_CORPORA[options.corpus](CorpusFiles(options.data_dir), "train")
    rows = drawn(corpus, BATCH * (options.steps + 1))
    plain = None
    for variant in options.variants:
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            result = process.submit(measure, variant, options.model, rows).result()
        plain = result["rows_per_second"] if variant == "plain" else plain
        ratio = plain and round(result["rows_per_second"] / plain, 1)
        print(json.dumps({"variant": variant, **result, "times_plain": ratio}), flush=True)


if __name__ == "__main__":
    main()
