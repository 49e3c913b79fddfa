"""A report's pictures, as SVG."""

import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Any, Concatenate

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from sklearn.manifold import TSNE

from everlearn.benchmarks.report.gathering import Result, Variant
from everlearn.words import printable

_LONGEST_LABEL = 32
_MOST_NUMBERED_ROWS = 12
_STYLE: Any = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "everlearn",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "axes.prop_cycle": cycler(linestyle=["-", "--", ":"]) * matplotlib.rcParams["axes.prop_cycle"],
}


def _svg[**Arguments](draw: Callable[Concatenate[Figure, Arguments], None]) -> Callable[Arguments, bytes]:
    @wraps(draw)
    def drawn(*arguments: Arguments.args, **named: Arguments.kwargs) -> bytes:
        with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")  # The browser draws the text, with its own fonts.
            figure, file = Figure((5.6, 4), layout="constrained"), io.BytesIO()
            draw(figure, *arguments, **named)
            figure.savefig(file, format="svg", metadata={"Date": None, "Creator": None})
        return file.getvalue()

    return drawn


def _short(names: Sequence[str]) -> list[str]:
    """A label loses its middle, because variants of a method differ at their ends."""
    start, end = _LONGEST_LABEL // 3, _LONGEST_LABEL * 2 // 3
    cut = (name if len(name) <= _LONGEST_LABEL else f"{name[:start]}…{name[-end:]}" for name in names)
    return list(map(printable, cut))


@_svg
def heat_map(figure: Figure, runs: Sequence[Result]) -> None:
    """Of runs in one order, as their mean."""
    matrix, skills = np.array([run.matrix for run in runs], float).mean(0), _short(runs[0].skills)
    axes = figure.subplots()
    figure.colorbar(axes.imshow(matrix, vmin=0, vmax=100, cmap="YlGnBu", aspect="auto"))
    axes.set_xticks(range(len(skills)), skills, rotation=35, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(skills)), skills)
    axes.set(xlabel="Score on", ylabel="After learning")
    for row, column in (
        np.argwhere(np.isfinite(matrix)).tolist() if len(skills) <= _MOST_NUMBERED_ROWS else ()
    ):
        score = matrix[row, column]
        axes.text(column, row, f"{score:.0f}", ha="center", va="center", color="w" if score > 55 else "k")


@_svg
def learning_curves(figure: Figure, variants: Sequence[Variant], order: int) -> None:
    """Methods take different numbers of steps, so each lesson is stretched to one width."""
    figure.set_size_inches(11, 4)
    axes, lines = figure.subplots(), {}
    for variant in variants:
        if run := next((run for run in variant.runs if run.order == order and run.curve), None):
            steps, scores = np.array(run.curve).T
            ends, skills = [0, *(run.lesson_ends or [steps[-1]])], run.skills
            places = np.interp(steps, ends, np.linspace(0, len(skills), len(ends)))
            (lines[variant.label],) = axes.plot(places, scores, marker=".", markersize=4)
    for switch in range(1, len(skills)):
        axes.axvline(switch, color="0.85", linewidth=1, zorder=0)
    axes.set_xticks(np.arange(len(skills)) + 0.5, _short(skills))
    axes.tick_params("x", length=0)
    axes.set(xlim=(0, len(skills) + 0.03), ylim=(0, 101), ylabel="Mean score on the skills seen so far")
    figure.legend(list(lines.values()), _short(list(lines)), loc="outside right upper")


@_svg
def neighbourhoods(figure: Figure, vectors: Mapping[str, Mapping[str, Any]]) -> None:
    """One t-SNE of every source's vectors, with a panel for each source and a colour for each skill."""
    blocks = [
        (source, skill, own) for source in vectors for skill, own in vectors[source].items() if len(own)
    ]
    stacked = np.concatenate([block for _, _, block in blocks])
    start = "pca" if min(stacked.shape) > 1 else "random"
    points = TSNE(perplexity=min(30, (len(stacked) - 1) / 3), init=start, random_state=0).fit_transform(
        stacked
    )
    columns = min(3, len(vectors))
    rows = -(-len(vectors) // columns)
    if len(vectors) > 1:
        figure.set_size_inches(11, 3.6 * rows)
    grid = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).ravel()
    panels, skills, marks = (
        dict(zip(vectors, grid, strict=False)),
        list(dict.fromkeys(b[1] for b in blocks)),
        {},
    )
    ends = np.cumsum([len(block) for _, _, block in blocks])
    for (source, skill, _), own in zip(blocks, np.split(points, ends[:-1]), strict=True):
        marks[skill] = panels[source].scatter(*own.T, s=9, linewidths=0, color=f"C{skills.index(skill)}")
    for source, axes in panels.items():
        axes.set_title(*_short([source]))
    for axes in grid:
        axes.set_axis_off()
    figure.legend(list(marks.values()), _short(list(marks)), loc="outside right upper", markerscale=2)


@_svg
def attention_map(figure: Figure, attention: Mapping[str, Any]) -> None:
    figure.set_size_inches(11, 1.6 + 0.22 * len(attention["answer"]))
    axes = figure.subplots()
    figure.colorbar(axes.imshow(attention["weights"], vmin=0, cmap="YlGnBu", aspect="auto"))
    prompt, answer = _short(attention["prompt"]), _short(attention["answer"])
    axes.set_xticks(range(len(prompt)), prompt, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(answer)), answer)
    axes.set_ylabel("Answer")
