"""A report's tables, and how they are written in Markdown and LaTeX."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, pvariance
from typing import Any

from scipy.stats import ttest_rel

from everlearn.benchmarks.diversity import LENGTHS, dist_of_each, in_turns
from everlearn.benchmarks.report.gathering import FIGURES, Comparison, Variant
from everlearn.benchmarks.report.published import DIST_N
from everlearn.words import printable

_PAPERS_METHODS = ("pcll", "tcdr")
_CASES_OF_A_SKILL = 2
_SHRUNK_TO_FIT = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}"
_LATEX = {c: f"\\{c}" for c in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
}


@dataclass(frozen=True)
class Table:
    title: str
    note: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]

    def markdown(self) -> str:
        head, *body = ("| " + " | ".join(map(as_markdown, row)) + " |" for row in (self.columns, *self.rows))
        return "\n".join(
            [f"### {self.title}", "", self.note, "", head, "|---" * len(self.columns) + "|", *body]
        )

    def latex(self, context: str) -> str:
        head, *body = (" & ".join(map(_as_latex, row)) + r" \\" for row in (self.columns, *self.rows))
        caption = _as_latex(f"{self.title}: {context}. {self.note}")
        opening = [r"\begin{table}", r"\centering", rf"\caption{{{caption}}}", _SHRUNK_TO_FIT + "{%"]
        grid = [
            rf"\begin{{tabular}}{{l{'r' * (len(self.columns) - 1)}}}",
            r"\toprule",
            head,
            r"\midrule",
            *body,
        ]
        return "\n".join([*opening, *grid, r"\bottomrule", r"\end{tabular}}", r"\end{table}"])


def as_markdown(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))


def _as_latex(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in printable(text))


def figure_tables(comparison: Comparison) -> Iterator[Table]:
    yield _scores(comparison.variants)
    yield _by_skill(comparison.variants)
    if writers := writers_in(comparison):
        yield _diversity(writers)
        yield _fading_diversity(writers)


def p_value(variant: Variant, reference: Variant) -> float | None:
    """Of a two-sided t-test of the scores, paired by order and seed."""
    theirs = {(run.order, run.seed): run.score for run in reference.runs}
    pairs = [(run.score, theirs[key]) for run in variant.runs if (key := (run.order, run.seed)) in theirs]
    if len(pairs) < 2 or not pvariance(round(own - other, 6) for own, other in pairs):
        return None
    return float(ttest_rel(*zip(*pairs, strict=True)).pvalue)


def reference_among(variants: Sequence[Variant]) -> Variant | None:
    papers = (variant for variant in variants if variant.first.method in _PAPERS_METHODS)
    return min(papers, key=lambda variant: (-len(variant.runs), len(variant.first.set)), default=None)


def _scores(variants: Sequence[Variant]) -> Table:
    columns = {
        "Method": [variant.label for variant in variants],
        "Base": [variant.first.base for variant in variants],
        "Runs": [str(len(variant.runs)) for variant in variants],
    }
    for figure, name in FIGURES.items():
        columns[name] = [with_spread(variant.mean_and_spread(figure)) for variant in variants]
        columns[f"Published {name.replace('Score', 'score')}"] = [
            _shown(v.published.get(figure)) for v in variants
        ]
    if reference := reference_among(variants):
        columns[f"p against {reference.label}"] = [_shown(p_value(v, reference), ".2g") for v in variants]
    columns["Minutes"] = [_shown(fmean(run.seconds for run in v.runs) / 60, ".1f") for v in variants]
    filled = {name: cells for name, cells in columns.items() if any(cells)}
    note = "Mean ± standard deviation over orders and seeds."
    if "Published score" in filled:
        note += " Published figures are on the full data, at the paper's settings."
    if "BLEU" in filled:
        note += " The score is macro entity F1."
    return Table("Scores", note, list(filled), list(zip(*filled.values(), strict=True)))


def _by_skill(variants: Sequence[Variant]) -> Table:
    skills, rows = variants[0].first.skills, []
    for variant in variants:
        lasts = [dict(zip(run.skills, run.matrix[-1], strict=True)) for run in variant.runs]
        rows.append([variant.label, *(_shown(fmean(last[skill] or 0 for last in lasts)) for skill in skills)])
        if final := variant.published.get("final"):
            rows.append(["(published)", *(_shown(final.get(skill, {}).get("score")) for skill in skills)])
    return Table("Each skill at the end", "Means over orders and seeds.", ["Method", *skills], rows)


def writers_in(comparison: Comparison) -> dict[str, Mapping[str, Any]]:
    """The specimens of each variant that writes examples, from its first run that kept some."""
    kept = ((v.label, run.specimens) for v in comparison.variants for run in v.runs if run.specimens)
    writers: dict[str, Mapping[str, Any]] = {}
    for label, specimens in kept:
        writers.setdefault(label, specimens)
    return writers


def examples_by_source(writers: Mapping[str, Mapping[str, Any]]) -> dict[str, dict[str, list[Any]]]:
    real = next(iter(writers.values()))["real"]
    return {"real": real} | {label: specimens["written"] for label, specimens in writers.items()}


def _dist(figures: Sequence[float | None]) -> list[str]:
    return [_shown(figure, ".3f") for figure in figures]


def _diversity(writers: Mapping[str, Mapping[str, Any]]) -> Table:
    sources = examples_by_source(writers)
    count, figures = dist_of_each(list(map(in_turns, sources.values())))
    rows = [
        [source, *_dist(own), " ".join(_dist(DIST_N.get(source.split()[0], ())))]
        for source, own in zip(sources, figures, strict=True)
    ]
    note = f"Distinct n-grams over all n-grams, in {count} utterances of each after the last lesson."
    return Table("Dist-n", note, ["Source", *(f"Dist-{n}" for n in LENGTHS), "Published, on intents"], rows)


def _fading_diversity(writers: Mapping[str, Mapping[str, Any]]) -> Table:
    rows = []
    for label, specimens in writers.items():
        lessons = specimens["first_skill"]
        count, figures = dist_of_each(lessons)
        for number in sorted({1, (len(lessons) + 1) // 2, len(lessons)}):
            counted = min(count, len(lessons[number - 1]))
            rows.append([label, str(number), str(counted), *_dist(figures[number - 1])])
    columns = ["Method", "After lesson", "Utterances", *(f"Dist-{n}" for n in LENGTHS)]
    return Table("Dist-n of the first skill", "As later skills are learned.", columns, rows)


def case_study(writers: Mapping[str, Mapping[str, Any]]) -> Table:
    sources = examples_by_source(writers)
    rows = [
        [skill, source, row["text"], _answer(row)]
        for skill in sources["real"]
        for source, own in sources.items()
        for row in own.get(skill, [])[:_CASES_OF_A_SKILL]
    ]
    note = "The first examples drawn, with none picked by hand. A method labels its own."
    return Table("Case study", note, ["Skill", "Source", "Utterance", "Answer"], rows)


def _answer(row: Mapping[str, Any]) -> str:
    slots = (f"{slot['name']}: {row['text'][slot['start'] : slot['end']]}" for slot in row.get("slots", ()))
    return "; ".join(filter(None, [row.get("intent"), *slots])) or "none"


def _shown(value: float | None, form: str = ".2f") -> str:
    return "" if value is None else format(value, form)


def with_spread(figures: tuple[float, float | None] | None) -> str:
    return " ± ".join(_shown(value) for value in figures or () if value is not None)
