"""AdapterCL (Madotto et al., 2021): a frozen base model, with residual adapters for each skill."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Literal

from pydantic import PositiveInt
from torch import Tensor, nn

from everlearn.catalog import Edit
from everlearn.examples import Example
from everlearn.method import Material, State
from everlearn.training.networks import plug_in
from everlearn.training.settings import TrainingSettings
from everlearn.understanding.language.model import LanguageModel
from everlearn.understanding.language.prompts import Task
from everlearn.understanding.language.settings import SolverSettings
from everlearn.understanding.language.solver import Solver


class AdapterSettings(SolverSettings):
    fixed = SolverSettings.fixed | {"units"}
    paper: ClassVar[Mapping[str, Any]] = {**TrainingSettings.paper, "answer_weight": 0.5, "negatives": 0}

    units: PositiveInt = 64
    lora_rank: Literal[0] = 0
    train_embeddings: Literal[False] = False

    @property
    def peak_learning_rate(self) -> float:
        return self.learning_rate or 3e-3


class Adapter(Solver):
    """Stores only the adapters, and the names of its skills and labels."""

    settings_type = AdapterSettings

    def build_network(self) -> nn.Module:
        self.model.requires_grad_(False)
        self._depth = plug_in(self.model.causal, self._adapted)
        self._skills: list[str] = []
        self._adapters = nn.ModuleList()
        return nn.ModuleDict({"solver": self.model, "adapters": self._adapters})

    def _adapted(self, layer: int, hidden: Tensor) -> Tensor:
        return hidden + self._active[layer](hidden)

    def _use(self, skill: str) -> None:
        if skill not in self._skills:
            width = self.model.causal.config.hidden_size
            layers = nn.ModuleList(_bottleneck(width, self.settings.units) for _ in range(self._depth))
            self._skills.append(skill)
            self._adapters.append(layers.to(self.hardware.device))
        self._active: Any = self._adapters[self._skills.index(skill)]

    def model_for(self, task: Task) -> LanguageModel:
        self._use(task.skill)
        return self.model

    def practise(self, material: Material[Example]) -> None:
        for skill, rows in material.skills.items():
            own = replace(material, skills={skill: rows})
            real = self.sentences(self.take_in(own))
            self._use(skill)
            self.fit(self.plain_loss(real), real, own, trained=self._active)

    def edit(self, edit: Edit) -> None:
        super().edit(edit)
        if edit.kind == "skill" and edit.new is not None:
            self._skills = [edit.applied_to(skill) or skill for skill in self._skills]
        for skill in set(self._skills) - {task.skill for task in self.tasks}:
            del self._adapters[self._skills.index(skill)]
            self._skills.remove(skill)

    def state(self) -> State:
        return {**super().state(), "adapters.json": self._skills}

    def restore(self, state: State) -> None:
        for skill in state["adapters.json"]:
            self._use(skill)
        super().restore(state)


def _bottleneck(width: int, units: int) -> nn.Module:
    """It starts by adding nothing."""
    up = nn.Linear(units, width, bias=False)
    nn.init.zeros_(up.weight)
    return nn.Sequential(nn.LayerNorm(width), nn.Linear(width, units), nn.ReLU(), up)
