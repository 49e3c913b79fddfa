"""Makes those runs of PCLL's study that benchmarks/results/ lacks, and keeps each there as it ends.

python -m benchmarks.pcll_study [--match slots-small] [--list]
"""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from benchmarks.ledger import PAGE, RESULTS, ledger
from benchmarks.measuring import parser_for, show
from everlearn.benchmarks.grid import run_grid
from everlearn.benchmarks.runs import Run
from everlearn.cli.bars import Lines
from everlearn.progress import CHECKPOINT_SECONDS

# The brief budget. At the defaults, a method that writes examples takes over an hour on one AVX2 core.
EPOCHS = {"intents": "2", "slots": "3"}
GAMMA = "0.5"
WRITERS = ("pcll", "lamol-t", "lamol-g", "l2kd")
# Each baseline is compared with `pcll` at one budget or the other.
BRIEF = {
    "intents": (*WRITERS, "finetune", "ewc", "mas"),
    "slots": (*WRITERS, "ewc", "mas"),
}
AT_DEFAULTS = ("pcll", "finetune", "er", "adapter", "multi", "hat", "ctr")
ABLATIONS = (
    ("latent_size", "0"),
    ("skill_name", "false"),
    ("alpha", "0"),
    ("gamma", "0.2"),
    ("balance", "false"),
    ("deduplicate", "false"),
    ("min_confidence", "0"),
)


def brief(stream: str, method: str, order: int = 1, **changed: str) -> Run:
    settings = {"epochs": EPOCHS[stream]} | ({"gamma": GAMMA} if method in WRITERS else {})
    return Run(stream, method, order, settings=settings | changed)


def medium(stream: str, method: str, **changed: str) -> Run:
    """One epoch here has about the steps of a small run at the defaults."""
    return Run(stream, method, size="medium", settings={"epochs": "1"} | changed)


def planned() -> Iterator[Run]:
    yield from (Run(stream, method) for stream in EPOCHS for method in AT_DEFAULTS)
    yield from (brief(stream, method) for stream, methods in BRIEF.items() for method in methods)
    yield from (brief("intents", method, order=2) for method in ("pcll", "lamol-t", "finetune"))
    yield from (brief("intents", "pcll", **{key: value}) for key, value in ABLATIONS)
    yield brief("intents", "pcll", balance="false", deduplicate="false", min_confidence="0")
    yield Run("intents", "lamol-t", settings={"one_pass": "false"})
    yield from (medium(stream, "multi") for stream in EPOCHS)
    yield medium("slots", "pcll")
    yield medium("intents", "pcll", gamma=GAMMA)
    yield medium("intents", "pcll", gamma=GAMMA, by_label="true")


def kept_path(stream: str, size: str, method: str, order: int, given: Mapping[str, Any]) -> Path:
    settings = "".join(f"-{key}={json.dumps(value).strip('"')}" for key, value in given.items())
    return RESULTS / f"{stream}-{size}-{method}{settings}-order{order}.json"


def path_of(run: Run) -> Path:
    return kept_path(run.stream, run.size, run.method, run.order, run.given_settings)


def keep(result: Mapping[str, Any]) -> None:
    path = kept_path(*(result[key] for key in ("stream", "size", "method", "order", "set")))
    path.write_text(json.dumps(result) + "\n", "utf-8")
    PAGE.write_text(ledger(), "utf-8")
    show(kept=path.name, score=result["score"])


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--match", default="", help="Only runs whose file's name holds this.")
    parser.add_argument("--list", action="store_true", help="Name the missing runs, and make none.")
    parser.add_argument("--out", type=Path, default=Path("runs"), help="Where runs resume from.")
    options = parser.parse_args()
    missing = [run for run in planned() if options.match in path_of(run).name and not path_of(run).is_file()]
    for run in missing:
        show(missing=path_of(run).name)
    if not options.list:
        for result in run_grid(
            missing, options.out, options.data_dir, CHECKPOINT_SECONDS, progress_for=Lines
        ):
            keep(result)


if __name__ == "__main__":
    main()
