"""Rebuilds docs/reproduction.md from the results in benchmarks/results/.

python -m benchmarks.ledger
"""

import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from everlearn.benchmarks.report.gathering import Result, comparisons_in
from everlearn.benchmarks.report.published import DIST_N, published_rows

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "benchmarks" / "results"
PAGE = ROOT / "docs" / "reproduction.md"
SIZES = ("small", "medium", "full")
BUDGET = ("epochs", "gamma", "one_pass")
NOT_RUN = "Not run"
INTRODUCTION = """# What reproduces

Each published figure of PCLL (Zhao et al., 2022) and TCDR (Xu et al., 2023), beside each of our runs \
of it. `python -m benchmarks.ledger` builds this page from \
[`benchmarks/results/`](../benchmarks/results), and `everlearn report benchmarks/results` draws them. \
Each command follows `everlearn bench`.

The papers used the full data, and PCLL's figures are means of six orders on GPT-2. \
A [smaller size](benchmarks.md#streams) is another test, so compare the order of its methods and not their \
figures, and only within one setting. A setting that is not named is everlearn's default, which may differ \
from [PCLL's](pcll.md#settings) and [TCDR's](tcdr.md#settings). Read the \
[limits of the dialogue data](benchmarks.md#limits-of-the-dialogue-data), and \
[where TCDR's claims do not hold](results.md#dialogue).
"""
FADING = {1: (0.359, 0.799, 0.944, 0.984), 4: (0.319, 0.731, 0.895, 0.953), 8: (0.309, 0.693, 0.859, 0.930)}


def table(title: str, columns: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    head, *body = ("| " + " | ".join(row) + " |" for row in (columns, *rows))
    return "\n".join([f"## {title}", "", head, "|---" * len(columns) + "|", *body, ""])


def pair(figures: Mapping[str, float], keys: Sequence[str]) -> str:
    return " / ".join(f"{figures[key]:.2f}" for key in keys if key in figures)


def runs_of(runs: Sequence[Result], stream: str, method: str, studied: Mapping[str, Any]) -> list[Result]:
    """Those that differ from a study only in how much they compute."""
    return [
        run
        for run in runs
        if (run.stream, run.method) == (stream, method)
        and {key: value for key, value in run.set.items() if key in studied or key not in BUDGET} == studied
    ]


def assignments(given: Mapping[str, Any]) -> list[str]:
    return [f"{key}={json.dumps(value).removesuffix('.0')}" for key, value in given.items()]


def command(stream: str, method: str, given: Mapping[str, Any], size: str, order: int) -> str:
    words = [stream, "--method", method, *(f"--set {each}" for each in assignments(given)), "--size", size]
    return f"`{' '.join(words)}{f' --order {order}' if order > 1 else ''}`"


def cells(run: Result, figures: str, studied: Collection[str]) -> list[str]:
    budget = assignments({key: value for key, value in run.set.items() if key not in studied})
    setting = ", ".join(filter(None, [run.size, run.base, *budget, f"order {run.order}"]))
    return [figures, setting, command(run.stream, run.method, run.set, run.size, run.order)]


def rows_for(paper: Mapping[str, Any], runs: Sequence[Result]) -> list[list[str]]:
    keys = ("bleu", "score") if "bleu" in paper else [key for key in ("score", "lca") if key in paper]
    name = " ".join(f"`{word}`" for word in (paper["method"], *assignments(paper["set"])))
    missing = [NOT_RUN, "", command(paper["stream"], paper["method"], paper["set"], "full", 1)]
    ours = [cells(run, pair(vars(run), keys), paper["set"]) for run in runs]
    return [[name, pair(paper, keys), *own] for own in ours or [missing]]


def task_rows(paper: Mapping[str, Any], runs: Sequence[Result]) -> Iterator[list[str]]:
    keys = ("bleu", "score")
    yield [f"`{paper['method']}`, paper", *(pair(figures, keys) for figures in paper["final"].values())]
    for run in runs[:1]:
        yield [f"`{paper['method']}`, ours, {run.size}", *(pair(run.final[t], keys) for t in paper["final"])]


def analyses(runs: Sequence[Result]) -> Iterator[list[str]]:
    def rows(
        study: str, paper: str, figures: Callable[[Result], str], method: str, order: int = 1, **studied: int
    ) -> list[list[str]]:
        found = [
            run for run in runs_of(runs, "intents", method, studied) if run.order == order and run.dist_n
        ]
        missing = [NOT_RUN, "", command("intents", method, studied, "full", order)]
        return [[study, paper, *own] for own in [cells(r, figures(r), studied) for r in found] or [missing]]

    for source, paper in DIST_N.items():
        key, method = ("real", "pcll") if source == "real" else ("written", source)
        yield from rows(f"Dist-1 to 4: {source}", dist(paper), lambda r, k=key: dist(r.dist_n[k]), method)
    for lessons, paper in FADING.items():
        study = f"Dist-1 to 4 of the first skill, after {lessons}"
        yield from rows(
            study, dist(paper), lambda r, n=lessons: dist(r.dist_n["first_skill"][n - 1]), "pcll", 4
        )
    for size in (32, 64, 256):
        study, paper = f"Size of z: {size}", "90.00 to 90.25 / 88.26 to 88.82"
        yield from rows(study, paper, lambda r: pair(vars(r), ("score", "lca")), "pcll", latent_size=size)
    how = "Each method with `--order` 1 to 6, then `report`"
    yield ["t-tests over six orders", "PCLL against each baseline", NOT_RUN, "", how]


def dist(figures: Sequence[float | None]) -> str:
    return " ".join(f"{figure:.3f}" for figure in figures if figure is not None)


def ledger() -> str:
    runs = sorted(
        (
            run
            for each in comparisons_in([RESULTS])
            for v in each.variants
            for run in v.runs
            if run.split == "test"
        ),
        key=lambda run: (-SIZES.index(run.size), "epochs" not in run.set, assignments(run.set), run.order),
    )
    found = [(row, runs_of(runs, row["stream"], row["method"], row["set"])) for row in published_rows()]
    dialogues = [(paper, ours) for paper, ours in found if paper["stream"] == "dialogue"]
    sections = {
        "Intents: score / LCA": [f for f in found if f[0]["stream"] == "intents" and not f[0]["set"]],
        "Slots: score / LCA": [f for f in found if f[0]["stream"] == "slots" and not f[0]["set"]],
        "Ablations on intents": [f for f in found if f[0]["stream"] == "intents" and f[0]["set"]],
        "Ablations on slots": [f for f in found if f[0]["stream"] == "slots" and f[0]["set"]],
        "Dialogue: BLEU / entity F1": dialogues,
    }
    columns = ("Method", "Paper", "Ours", "Our setting", "Command")
    tables = [
        table(title, columns, [row for f in own for row in rows_for(*f)]) for title, own in sections.items()
    ]
    tasks = ["Method", *dialogues[0][0]["final"]]
    tables.append(table("Dialogue, by task", tasks, [row for f in dialogues for row in task_rows(*f)]))
    tables.append(table("PCLL's analyses", ("Study", *columns[1:]), list(analyses(runs))))
    return "\n".join([INTRODUCTION, *tables])


if __name__ == "__main__":
    PAGE.write_text(ledger(), "utf-8")
