"""Rebuilds docs/reproduction.md from the results in benchmarks/results/.

python -m benchmarks.ledger
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from everlearn.benchmarks.report.gathering import Result, Variant, comparisons_in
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
FADING = {1: (0.359, 0.799, 0.944, 0.984), 4: (0.319, 0.731, 0.895, 0.953), 8: (0.309, 0.693, 0.859, 0.930)}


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


def analyses(variants: Sequence[Variant]) -> Iterator[list[str]]:
    runs = [run for variant in variants for run in variant.runs if run.stream == "intents"]
    writers = sorted(
        (run for run in runs if run.dist_n and not run.set), key=lambda run: -SIZES.index(run.size)
    )

    def row(
        study: str, paper: str, run: Result | None, figures: Callable[[Result], str], command: str
    ) -> list[str]:
        ours = [figures(run), f"{run.size}, {run.base}, order {run.order}"] if run else [NOT_RUN, ""]
        return [study, paper, *ours, f"`intents {command} --size {run.size if run else 'full'}`"]

    for source, paper in DIST_N.items():
        run = next((run for run in writers if source in ("real", run.method)), None)
        key, method = ("real", run.method if run else "pcll") if source == "real" else ("written", source)
        yield row(
            f"Dist-1 to 4: {source}",
            dist(paper),
            run,
            lambda r, k=key: dist(r.dist_n[k]),
            f"--method {method}",
        )
    run = next((run for run in writers if (run.method, run.order) == ("pcll", 4)), None)
    for lessons, paper in FADING.items():
        study, command = f"Dist-1 to 4 of the first skill, after {lessons}", "--method pcll --order 4"
        yield row(study, dist(paper), run, lambda r, n=lessons: dist(r.dist_n["first_skill"][n - 1]), command)
    for size in (32, 64, 256):
        run = next((run for run in runs if run.set == {"latent_size": size}), None)
        paper, command = "90.00 to 90.25 / 88.26 to 88.82", f"--method pcll --set latent_size={size}"
        yield row(f"Size of z: {size}", paper, run, lambda r: pair(vars(r), ("score", "lca")), command)
    command = "Each method with `--order` 1 to 6, then `report`"
    yield ["t-tests over six orders", "PCLL against each baseline", NOT_RUN, "", command]


def dist(figures: Sequence[float | None]) -> str:
    return " ".join(f"{figure:.3f}" for figure in figures if figure is not None)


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
    tables.append(table("PCLL's analyses", ("Study", *columns[1:]), list(analyses(variants))))
    return "\n".join([INTRODUCTION, *tables])


if __name__ == "__main__":
    PAGE.write_text(ledger(), "utf-8")
