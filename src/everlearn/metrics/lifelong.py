"""Summaries of a stream. `matrix[i][j]` is the score on skill j after learning skill i, for j <= i."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean


def final_score(matrix: Sequence[Sequence[float]]) -> float:
    return fmean(matrix[-1])


def forgetting(matrix: Sequence[Sequence[float]]) -> float:
    """Each skill's best earlier score less its last, averaged over all skills but the last."""
    *earlier, last = matrix
    losses = [max(row[skill] for row in earlier[skill:]) - last[skill] for skill in range(len(earlier))]
    return fmean(losses or [0.0])


def learning_curve_area(curve: Sequence[Sequence[float]]) -> float:
    """The mean height of a curve of (step, score). A point stands for the steps since the one before."""
    steps = [0.0, *(step for step, _ in curve)]
    widths = [after - before for before, after in pairwise(steps)]
    return fmean([score for _, score in curve], widths)
