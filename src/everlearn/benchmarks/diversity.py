"""Dist-1 to 4 of a run's specimens, at equal counts of utterances."""

from collections.abc import Mapping, Sequence
from typing import Any

from everlearn.metrics.diversity import distinct_ngrams

LENGTHS = (1, 2, 3, 4)
Rows = Sequence[Mapping[str, Any]]


def in_turns(by_skill: Mapping[str, Rows]) -> Rows:
    """Skills take turns, so that a cut keeps their mix."""
    numbered = (pair for rows in by_skill.values() for pair in enumerate(rows))
    return [row for _, row in sorted(numbered, key=lambda pair: pair[0])]


def dist_of_each(sources: Sequence[Rows]) -> tuple[int, list[list[float | None]]]:
    """How many utterances of each source were counted, and its figures. An empty source has none."""
    count = min(filter(None, map(len, sources)), default=0)
    texts = ([row["text"] for row in rows[:count]] for rows in sources)
    figures = ([distinct_ngrams(own, n) for n in LENGTHS] for own in texts)
    return count, [[figure and round(figure, 3) for figure in own] for own in figures]


def diversity_of(specimens: Mapping[str, Any]) -> dict[str, Any]:
    """For a result, which outlives its specimens."""
    count, (real, written) = dist_of_each([in_turns(specimens[source]) for source in ("real", "written")])
    _, first_skill = dist_of_each(specimens["first_skill"])
    return {"utterances": count, "real": real, "written": written, "first_skill": first_skill}
