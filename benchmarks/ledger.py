"""Rebuilds docs/reproduction.md from the results in benchmarks/results/.

python -m benchmarks.ledger
"""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from everlearn.benchmarks.report.gathering import Variant, comparisons_in
from everlearn.benchmarks.report.published import DIST_N, published_rows
from everlearn.benchmarks.report.tables import p_value, reference_among, with_spread
from everlearn.benchmarks.streams import ORDERS

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "benchmarks" / "results"
PAGE = ROOT / "docs" / "reproduction.md"
SIZES = ("small", "medium", "full")
NOT_RUN = "Not run"
BUDGET = ("preset", "epochs", "batch_size", "gamma")  # A study counts at any budget, which its row names.
INTRODUCTION = """# What reproduces

Each published figure of PCLL (Zhao et al., 2022) and TCDR (Xu et al., 2023), beside each of our runs \
of it. `python -m benchmarks.ledger` builds this page from \
[`benchmarks/results/`](../benchmarks/results), and `everlearn report benchmarks/results` draws them. \
Each command follows `everlearn bench`, and ± is the standard deviation over orders.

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


def assignments(given: Mapping[str, Any]) -> list[str]:
    return [f"{key}={json.dumps(value).removesuffix('.0').strip('"')}" for key, value in given.items()]


def command(stream: str, method: str, given: Mapping[str, Any], size: str, orders: Sequence[int]) -> str:
    words = [stream, "--method", method, *(f"--set {each}" for each in assignments(given)), "--size", size]
    return f"`{' '.join(words + [f'--order {order}' for order in orders if orders != [1]])}`"


def means(variant: Variant, keys: Sequence[str] = ("score", "lca")) -> str:
    return " / ".join(with_spread(variant.mean_and_spread(key)) for key in keys)


def rows(
    name: str, paper: str, ours: Sequence[Variant], figures: Callable[[Variant], str], full_run: str
) -> list[list[str]]:
    """One for each of our variants, or else one that says how to run it."""
    found = []
    for variant in ours:
        run, orders = variant.first, [run.order for run in variant.runs]
        counted = f"{len(orders)} orders" if len(orders) > 1 else f"order {run.order}"
        setting = ", ".join(filter(None, [run.size, run.base, *assignments(run.set), counted]))
        found.append([figures(variant), setting, command(run.stream, run.method, run.set, run.size, orders)])
    return [[name, paper, *own] for own in found or [[NOT_RUN, "", full_run]]]


def rows_for(paper: Mapping[str, Any], ours: Sequence[Variant]) -> list[list[str]]:
    keys = ("bleu", "score") if "bleu" in paper else [key for key in ("score", "lca") if key in paper]
    name = " ".join(f"`{word}`" for word in (paper["method"], *assignments(paper["set"])))
    full_run = command(paper["stream"], paper["method"], paper["set"], "full", [1])
    return rows(name, pair(paper, keys), ours, lambda variant: means(variant, keys), full_run)


def task_rows(paper: Mapping[str, Any], ours: Sequence[Variant]) -> Iterator[list[str]]:
    keys = ("bleu", "score")
    yield [f"`{paper['method']}`, paper", *(pair(figures, keys) for figures in paper["final"].values())]
    for run in (variant.first for variant in ours[:1]):
        yield [f"`{paper['method']}`, ours, {run.size}", *(pair(run.final[t], keys) for t in paper["final"])]


def analyses(variants: Sequence[Variant]) -> Iterator[list[str]]:
    def study(
        name: str, paper: str, figures: Callable[[Variant], str], method: str, order: int = 1, **given: int
    ) -> list[list[str]]:
        ours = [
            Variant(variant.label, [run])
            for variant in variants
            for run in variant.runs
            if (run.stream, run.method, run.order) == ("intents", method, order)
            and {key: value for key, value in run.set.items() if key not in BUDGET} == given
            and run.dist_n
        ]
        distinct = list({figures(variant): variant for variant in ours}.values())  # Runs share real rows.
        return rows(name, paper, distinct, figures, command("intents", method, given, "full", [order]))

    for source, paper in DIST_N.items():
        key, method = ("real", "pcll") if source == "real" else ("written", source)
        name = f"Dist-1 to 4: {source}"
        yield from study(name, dist(paper), lambda v, key=key: dist(v.first.dist_n[key]), method)
    for lessons, paper in FADING.items():
        name = f"Dist-1 to 4 of the first skill, after {lessons}"
        yield from study(
            name, dist(paper), lambda v, n=lessons: dist(v.first.dist_n["first_skill"][n - 1]), "pcll", 4
        )
    for size in (32, 64, 256):
        paper = "90.00 to 90.25 / 88.26 to 88.82"
        yield from study(f"Size of z: {size}", paper, means, "pcll", latent_size=size)
    yield from significance(variants)


def significance(variants: Sequence[Variant]) -> Iterator[list[str]]:
    for stream in ("intents", "slots"):
        alike = [v for v in variants if (v.first.stream, v.first.size) == (stream, "small")]
        pcll = reference_among(alike)
        baselines = [v for v in alike if len(v.runs) == len(ORDERS) and v.first.method != "pcll"]
        yield from rows(
            f"t-tests over six orders: {stream}",
            "PCLL against each baseline",
            baselines,
            lambda v, pcll=pcll: f"p = {p_value(v, pcll):.2g} against `{v.first.method}`",
            "Each method with `--order` 1 to 6, then `report`",
        )


def dist(figures: Sequence[float | None]) -> str:
    return " ".join(f"{figure:.3f}" for figure in figures if figure is not None)


def ledger() -> str:
    variants = sorted(
        (v for each in comparisons_in([RESULTS]) for v in each.variants if v.first.split == "test"),
        key=lambda variant: (-SIZES.index(variant.first.size), assignments(variant.first.set)),
    )
    found = [(row, [v for v in variants if v.published == row]) for row in published_rows()]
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
    tables.append(table("PCLL's analyses", ("Study", *columns[1:]), list(analyses(variants))))
    return "\n".join([INTRODUCTION, *tables])


if __name__ == "__main__":
    PAGE.write_text(ledger(), "utf-8")
