"""`everlearn report`: one page, and its tables in Markdown and LaTeX."""

import base64
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from everlearn.benchmarks.report import plots, tables
from everlearn.benchmarks.report.gathering import FIGURES, Comparison, Variant, comparisons_in
from everlearn.errors import UsageError
from everlearn.pages import Html, page, section, table, tag
from everlearn.progress import SILENT, Progress

_SIGNATURE = "Written by everlearn report"
_DIALOGUE_LIMITS = (
    "CamRest's test dialogues are nearly all in Restaurant's training set, MultiWOZ's tables were built "
    "around their answers, and Attraction has only 43 test turns. docs/benchmarks.md lists more limits."
)


@dataclass(frozen=True)
class Report:
    files: Sequence[Path]
    markdown: str
    rows: Sequence[Mapping[str, Any]]


def write_report(
    paths: Sequence[Path], out: Path, features: str | None = None, progress: Progress = SILENT
) -> Report:
    """`features` names a BERT. Without one, there is no picture of real and written examples."""
    comparisons = comparisons_in(paths)
    files = [out / f"report.{suffix}" for suffix in ("html", "md", "tex")]
    for file in files:
        if file.exists() and _SIGNATURE.encode() not in file.read_bytes():
            raise UsageError(f"{file} is not an earlier report, so it is left alone. Choose another --out.")
    sections, markdown, latex = [], [], [f"% {_SIGNATURE}. It needs \\usepackage{{booktabs,graphicx}}."]
    for comparison in comparisons:
        own = list(tables.figure_tables(comparison))
        notes = [_DIALOGUE_LIMITS] * (comparison.variants[0].first.stream == "dialogue")
        parts = [*(tag("p", note) for note in notes), *map(_as_html, own)]
        sections.append(section(comparison.title, *parts, *_pictures(comparison, features, progress)))
        markdown += [f"## {tables.as_markdown(comparison.title)}", *notes, *(t.markdown() for t in own)]
        latex += [t.latex(comparison.title) for t in own]
    shown, signed = "\n\n".join(markdown) + "\n", f"<!-- {_SIGNATURE} -->\n"
    html = page("Benchmarks", tag("main", tag("h1", "Benchmarks"), *sections))
    out.mkdir(parents=True, exist_ok=True)
    for file, text in zip(
        files, (html + signed, shown + "\n" + signed, "\n\n".join(latex) + "\n"), strict=True
    ):
        file.write_text(text, "utf-8")
    return Report(files, shown, [_row(variant, c) for c in comparisons for variant in c.variants])


def _row(variant: Variant, comparison: Comparison) -> dict[str, Any]:
    row = variant.first.model_dump(include={"stream", "method", "size", "split", "set"})
    row["runs"] = len(variant.runs)
    for figure in FIGURES:
        if found := variant.mean_and_spread(figure):
            row |= {figure: round(found[0], 2), f"{figure}_spread": found[1] and round(found[1], 2)}
    reference = tables.reference_among(comparison.variants)
    published = {figure: variant.published[figure] for figure in FIGURES if figure in variant.published}
    return row | {"p": reference and tables.p_value(variant, reference), "published": published}


def _as_html(own: tables.Table) -> Html:
    return tag("div", tag("h3", own.title), tag("p", own.note), table(own.columns, own.rows))


def _gallery(title: str, pictures: Mapping[str, bytes], *, wide: bool = False) -> str:
    def figure(caption: str, svg: bytes) -> Html:
        image = tag("img", src=f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}", alt=caption)
        return tag("figure", image, tag("figcaption", caption), class_="wide" * wide)

    figures = [figure(*picture) for picture in pictures.items()]
    return tag("div", tag("h3", title), tag("div", *figures, class_="figures")) if figures else ""


def _pictures(comparison: Comparison, features: str | None, progress: Progress) -> Iterator[str]:
    variants, writers = comparison.variants, tables.writers_in(comparison)
    curves = {}
    for order in sorted({run.order for variant in variants for run in variant.runs if run.curve}):
        caption = f"Order {order}, first seed. Upright lines mark the switches between skills."
        curves[caption] = plots.learning_curves(variants, order)
    yield _gallery("Learning curves", curves, wide=True)
    maps = {
        f"{v.label}, order {v.first.order}": plots.heat_map([r for r in v.runs if r.order == v.first.order])
        for v in variants
    }
    yield _gallery("What each lesson did to each skill", maps)
    if not writers:
        return
    latents = {
        f"t-SNE of the z that {label} draws for test rows": plots.neighbourhoods({label: own["latents"]})
        for label, own in writers.items()
        if own.get("latents")
    }
    yield _gallery("The latent", latents)
    if features:
        caption = "t-SNE of the features of a BERT that was fine-tuned to tell the real skills apart"
        yield _gallery(
            "Real and written examples", {caption: _written(writers, features, progress)}, wide=True
        )
    attention = {
        f"{label}: the mean over layers and heads, less the first token": plots.attention_map(
            own["attention"]
        )
        for label, own in writers.items()
        if own.get("attention")
    }
    yield _gallery("Attention from the answer to the prompt", attention, wide=True)
    yield _as_html(tables.case_study(writers))


def _written(writers: Mapping[str, Mapping[str, Any]], model: str, progress: Progress) -> bytes:
    from everlearn.benchmarks.report.skill_features import skill_features

    texts = {
        source: {skill: [row["text"] for row in rows] for skill, rows in own.items() if rows}
        for source, own in tables.examples_by_source(writers).items()
    }
    embed = skill_features(model, texts["real"], progress)
    return plots.neighbourhoods({s: {skill: embed(own) for skill, own in texts[s].items()} for s in texts})
