"""Rebuilds docs/reproduction.md from the results in benchmarks/results/.

python -m benchmarks.ledger
"""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from everlearn.benchmarks.report.gathering import Variant, comparisons_in
from everlearn.benchmarks.report.published import DIST_N, published_rows

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "reproduction.md"
SIZES = ("small", "medium", "full")
NOT_RUN = "Not run"
INTRODUCTION = """# What reproduces

Each published figure of PCLL (Zhao et al., 2022) and TCDR (Xu et al., 2023), beside ours at the largest \
size that we ran. `python -m benchmarks.ledger` builds this page from \
[`benchmarks/results/`](../benchmarks/results), and `everlearn report benchmarks/results` draws them. \
Each command follows `everlearn bench`.

The papers used the full data, and PCLL's figures are means of six orders on GPT-2. \
A [smaller size](benchmarks.md#streams) is another test, so compare the order of its methods and not their \
figures. Our settings are everlearn's defaults, which differ from \
[PCLL's](pcll.md#settings) and [TCDR's](tcdr.md#settings). Read the \
[limits of the dialogue data](benchmarks.md#limits-of-the-dialogue-data), and \
[where TCDR's claims do not hold](results.md#dialogue).
"""
FADING = {1: "0.359 0.799 0.944 0.984", 4: "0.319 0.731 0.895 0.953", 8: "0.309 0.693 0.859 0.930"}


def table(title: str, columns: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    head, *body = ("| " + " | ".join(row) + " |" for row in (columns, *rows))
    return "\n".join([f"## {title}", "", head, "|---" * len(columns) + "|", *body, ""])


def pair(figures: Mapping[str, float], keys: Sequence[str]) -> str:
    return " / ".join(f"{figures[key]:.2f}" for key in keys if key in figures)


def ours_for(paper: Mapping[str, Any], variants: Sequence[Variant]) -> Variant | None:
    """The largest, and then the nearest to the default settings."""
    matching = (variant for variant in variants if variant.published == paper)
    return max(matching, key=lambda v: (SIZES.index(v.first.size), -len(v.first.set)), default=None)


def rows_for(paper: Mapping[str, Any], ours: Variant | None) -> Iterator[list[str]]:
    keys = ("bleu", "score") if "bleu" in paper else [key for key in ("score", "lca") if key in paper]
    given = {key: str(value).lower() for key, value in (ours.first.set if ours else paper["set"]).items()}
    name = " ".join([f"`{paper['method']}`", *(f"`{key}={given[key]}`" for key in paper["set"])])
    command = [paper["stream"], "--method", paper["method"], *(f"--set {k}={v}" for k, v in given.items())]
    if ours is None:
        yield [name, pair(paper, keys), NOT_RUN, "", f"`{' '.join(command)} --size full`"]
        return
    orders = sorted({run.order for run in ours.runs})
    command += ["--size", ours.first.size, *(f"--order {order}" for order in orders if orders != [1])]
    setting = [ours.first.size, ours.first.base, f"order {' and '.join(map(str, orders))}"]
    means = {key: fmean(getattr(run, key) for run in ours.runs) for key in keys}
    yield [
        name,
        pair(paper, keys),
        pair(means, keys),
        ", ".join(filter(None, setting)),
        f"`{' '.join(command)}`",
    ]


def task_rows(paper: Mapping[str, Any], ours: Variant | None) -> Iterator[list[str]]:
    keys = ("bleu", "score")
    yield [f"`{paper['method']}`, paper", *(pair(figures, keys) for figures in paper["final"].values())]
    if ours:
        cells = (pair(ours.first.final[task], keys) for task in paper["final"])
        yield [f"`{paper['method']}`, ours, {ours.first.size}", *cells]


def analyses() -> Iterator[list[str]]:
    written = "`intents --method pcll --method lamol-t --method lamol-g --size full`, then `report`"
    for source, figures in DIST_N.items():
        yield [f"Dist-1 to 4: {source}", " ".join(f"{figure:.3f}" for figure in figures), NOT_RUN, written]
    for lessons, shown in FADING.items():
        command = "`intents --method pcll --order 4 --size full`, then `report`"
        yield [f"Dist-1 to 4 of the first skill, after {lessons}", shown, NOT_RUN, command]
    sizes = "`intents --method pcll --vary latent_size=32,64,128,256 --size full`"
    yield ["Size of z", "90.00 to 90.25 / 88.26 to 88.82", NOT_RUN, sizes]
    yield [
        "t-tests",
        "PCLL against each baseline",
        NOT_RUN,
        "Each method with `--order` 1 to 6, then `report`",
    ]


def ledger() -> str:
    comparisons = comparisons_in([ROOT / "benchmarks" / "results"])
    variants = [v for comparison in comparisons for v in comparison.variants if v.first.split == "test"]
    found = [(paper, ours_for(paper, variants)) for paper in published_rows()]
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
    tables.append(table("PCLL's analyses", ("Study", "Paper", "Ours", "Command"), list(analyses())))
    return "\n".join([INTRODUCTION, *tables])


if __name__ == "__main__":
    PAGE.write_text(ledger(), "utf-8")
