"""The whole `everlearn learn` process on BANKING77, against Transformers and logistic regression."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from everlearn.benchmarks.corpora import INTENT_CORPORA
from everlearn.benchmarks.files import CorpusFiles

# Its batches are sorted by length, as Sentence Transformers sorts them.
SCRIPT = """
import json, sys, torch
from sklearn.linear_model import LogisticRegression
from transformers import AutoModel, AutoTokenizer
name = "sentence-transformers/all-MiniLM-L6-v2"
tokenizer = AutoTokenizer.from_pretrained(name, local_files_only=True)
model = AutoModel.from_pretrained(name, local_files_only=True)
rows = sorted(map(json.loads, open(sys.argv[1])), key=lambda row: len(row["text"]))
vectors = []
with torch.inference_mode():
    for start in range(0, len(rows), 64):
        texts = [row["text"] for row in rows[start : start + 64]]
        batch = tokenizer(texts, padding=True, return_tensors="pt")
        summed = (model(**batch).last_hidden_state * batch["attention_mask"][..., None]).sum(1)
        vectors.append(torch.nn.functional.normalize(summed))
LogisticRegression(C=20, max_iter=1000).fit(torch.cat(vectors).numpy(), [row["intent"] for row in rows])
"""


def timed(*arguments: object) -> tuple[float, float]:
    """Seconds, and peak megabytes."""
    started = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"This failed: {arguments}")
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    rows = INTENT_CORPORA["BANKING"](CorpusFiles(options.data_dir), "train")
    runs: dict[str, list[tuple[float, float]]] = {"everlearn": [], "script": []}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "banking.jsonl"
        path.write_text("".join(json.dumps(row.to_json()) + "\n" for row in rows))
        for repeat in range(options.repeats):
            runs["everlearn"].append(timed("-m", "everlearn", "learn", Path(folder) / str(repeat), path))
            runs["script"].append(timed("-c", SCRIPT, path))
    seconds = {name: median(taken for taken, _ in results) for name, results in runs.items()}
    for name, results in runs.items():
        figures = {"seconds": round(seconds[name], 2), "peak_mb": round(max(peak for _, peak in results))}
        print(
            json.dumps(
                {"variant": name, **figures, "times_script": round(seconds["script"] / seconds[name], 1)}
            )
        )


if __name__ == "__main__":
    main()
