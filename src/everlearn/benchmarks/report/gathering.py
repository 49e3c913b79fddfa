"""Finding results, and grouping those that differ only in order and seed."""

import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from everlearn.benchmarks.report.published import published
from everlearn.benchmarks.results import RESULT, SPECIMENS
from everlearn.errors import DataError
from everlearn.formats.text import read_text

logger = logging.getLogger(__name__)

FIGURES = {"score": "Score", "lca": "LCA", "forgetting": "Forgetting", "bleu": "BLEU", "span_f1": "Span F1"}
_TRAITS = ("base", "decoding", "edition")


class Result(BaseModel):
    stream: str
    method: str
    order: int
    size: str
    score: float
    lca: float
    forgetting: float
    skills: list[str] = Field(min_length=1)
    matrix: list[list[float | None]]
    seconds: float
    bleu: float | None = None
    span_f1: float | None = None
    final: dict[str, dict[str, float]] = {}
    curve: list[tuple[int, float]] = []
    lesson_ends: list[int] = []
    split: str = "test"
    decoding: str = ""
    seed: int = 0
    model: dict[str, str] | None = None
    hashes: dict[str, str] = {}
    set: dict[str, Any] = {}
    settings: dict[str, Any] = {}
    dist_n: dict[str, Any] = {}
    specimens: dict[str, Any] = {}

    @property
    def base(self) -> str:
        return Path(self.model["id"]).name if self.model else ""

    @property
    def edition(self) -> str:
        """Tells apart the edits of a user's method or model."""
        return "+".join(self.hashes[key][-6:] for key in ("method", "model") if key in self.hashes)


@dataclass(frozen=True)
class Variant:
    """One method under one setting, over its orders and seeds."""

    label: str
    runs: Sequence[Result]

    @property
    def first(self) -> Result:
        return self.runs[0]

    @property
    def published(self) -> Mapping[str, Any]:
        return published(self.first.stream, self.first.method, self.first.set)

    def mean_and_spread(self, figure: str) -> tuple[float, float | None] | None:
        """The spread is the sample standard deviation, which one run does not have."""
        values = [value for run in self.runs if (value := getattr(run, figure)) is not None]
        return (fmean(values), stdev(values) if len(values) > 1 else None) if values else None


@dataclass(frozen=True)
class Comparison:
    """The variants that were scored on the same rows."""

    title: str
    variants: Sequence[Variant]


def comparisons_in(paths: Sequence[Path]) -> list[Comparison]:
    by_rows: dict[tuple[str, ...], dict[str, dict[tuple[int, int], Result]]] = {}
    for result in (result for path in paths for result in _results(path)):
        rows = (result.stream, result.size, result.split, result.hashes.get("stream", "")[-6:])
        traits = [result.method, result.settings, *(getattr(result, key) for key in _TRAITS)]
        alike = json.dumps(traits, sort_keys=True)
        runs = by_rows.setdefault(rows, {}).setdefault(alike, {})
        earlier = runs.setdefault((result.order, result.seed), result)
        if earlier.matrix != result.matrix:
            logger.warning("Two runs of %s have one order and seed. Only the first counts.", result.method)
        elif result.specimens:
            runs[result.order, result.seed] = result
    return [
        Comparison(
            f"{stream}{edition and f' ({edition})'}, {size}, {split} rows",
            _variants([_in_order(runs) for runs in groups.values()]),
        )
        for (stream, size, split, edition), groups in sorted(by_rows.items())
    ]


def _in_order(runs: Mapping[tuple[int, int], Result]) -> list[Result]:
    return [runs[key] for key in sorted(runs)]


def _variants(groups: Sequence[Sequence[Result]]) -> list[Variant]:
    variants = []
    for first, *rest in groups:
        siblings = [other for other, *_ in groups if other.method == first.method]
        marks = [f"{key}={json.dumps(value).strip(chr(34))}" for key, value in first.set.items()]
        marks += [getattr(first, key) for key in _TRAITS if len({getattr(s, key) for s in siblings}) > 1]
        variants.append(Variant(" ".join([first.method, *marks]), [first, *rest]))
    return sorted(variants, key=lambda variant: -fmean(run.score for run in variant.runs))


def _results(path: Path) -> Iterator[Result]:
    if not path.is_dir():
        yield _read(path)
        return
    if (path / RESULT).is_file():
        files = [path / RESULT]
    else:
        files = sorted([*path.glob(f"*/{RESULT}"), *path.glob("*-order*.json")])
        if unfinished := sum(not lock.with_name(RESULT).is_file() for lock in path.glob("*/bot")):
            logger.warning("%s has %d unfinished run(s), which are left out.", path, unfinished)
    if not files:
        raise DataError(f"{path} holds no finished run. Give the --out folder of `everlearn bench`.")
    yield from map(_read, files)


def _read(path: Path) -> Result:
    try:
        result = Result.model_validate_json(read_text(path))
        if path.name == RESULT and (specimens := path.with_name(SPECIMENS)).is_file():
            result.specimens = json.loads(read_text(specimens))
    except ValueError as error:
        first = (
            error.errors()[0] if isinstance(error, ValidationError) else {"loc": [SPECIMENS], "msg": error}
        )
        fault = ": ".join(map(str, [*first["loc"], first["msg"]]))  # type: ignore[misc]
        raise DataError(f"{path} is not one result of `everlearn bench` ({fault}). Check the path.") from None
    if {len(result.matrix), *map(len, result.matrix)} != {len(result.skills)}:
        raise DataError(f"{path}: its matrix lacks a row or a column for a skill. Run it again.")
    return result
