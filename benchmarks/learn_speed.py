"""The whole `everlearn learn` process on BANKING77, against Transformers and logistic regression."""

import sys
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.measuring import EVERLEARN, Cost, cost_of, parser_for, show, write_rows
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


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    rows = INTENT_CORPORA["BANKING"](CorpusFiles(options.data_dir), "train")
    runs: dict[str, list[Cost]] = {"everlearn": [], "script": []}
    with tempfile.TemporaryDirectory() as folder:
        path = write_rows(Path(folder) / "banking.jsonl", rows)
        for repeat in range(options.repeats):
            runs["everlearn"].append(cost_of(*EVERLEARN, "learn", Path(folder) / str(repeat), path))
            runs["script"].append(cost_of(sys.executable, "-c", SCRIPT, path))
    seconds = {name: median(cost.seconds for cost in costs) for name, costs in runs.items()}
    for name, costs in runs.items():
        peak, times = max(cost.peak_mb for cost in costs), round(seconds["script"] / seconds[name], 1)
        show(variant=name, seconds=seconds[name], peak_mb=peak, times_script=times)


if __name__ == "__main__":
    main()
