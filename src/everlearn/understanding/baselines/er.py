"""Experience replay (Rolnick et al., 2019): store a few real examples, and mix them into later lessons."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import torch
from pydantic import PositiveFloat

from everlearn.examples import Example
from everlearn.method import Material
from everlearn.understanding.language.prompts import Task
from everlearn.understanding.language.settings import Share, SolverSettings
from everlearn.understanding.language.storing import Storing

_PAPER_SHARE = 0.01


class ErSettings(SolverSettings):
    lasting = SolverSettings.lasting | {"share"}
    paper: ClassVar[Mapping[str, Any]] = {**SolverSettings.paper, "share": _PAPER_SHARE}

    share: Share | None = None
    """Of each lesson's examples. Unless it is set, a label that 1% would miss gets one too."""
    replay: PositiveFloat = 0.5

    def replay_share(self, real: int, replayed: int) -> float:
        return self.replay

    def planned_replay(self, real: int, labels_by_task: list[int]) -> float:
        return self.replay


class Er(Storing):
    settings_type = ErSettings

    def practise(self, material: Material[Example]) -> None:
        assigned = self.take_in(material)
        self.drop_corrected(assigned)
        real, replayed = self.sentences(assigned), self.sentences(list(self.kept.items()))
        self.fit(self.plain_loss(real + replayed), real, material, replayed=replayed)
        for task, rows in assigned:
            self.keep(task, self._chosen(task, rows))

    def _chosen(self, task: Task, rows: Sequence[Example]) -> list[Example]:
        share = self.settings.share
        count = math.ceil((_PAPER_SHARE if share is None else share) * len(rows))
        chosen: list[Example] = []
        labels: set[str] = set()
        for row in (rows[number] for number in torch.randperm(len(rows)).tolist()):
            if len(chosen) < count or (share is None and not labels.issuperset(task.labels_in(row))):
                chosen.append(row)
                labels.update(task.labels_in(row))
        return chosen
