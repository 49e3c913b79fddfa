"""GLMP with a few turns of each skill kept for good."""

from collections.abc import Sequence
from typing import Any, ClassVar

import torch

from everlearn.catalog import Edit
from everlearn.dialogue import renamed
from everlearn.dialogue.glmp.memory import Sample
from everlearn.dialogue.glmp.method import Glmp
from everlearn.dialogue.glmp.settings import BufferSettings
from everlearn.dialogue.glmp.task import Task
from everlearn.dialogues import Dialogue
from everlearn.method import Material, State
from everlearn.pretrained import Pretrained


class Buffered(Glmp):
    """Also stores the text of the buffer's turns, with their histories and tables."""

    settings_type: ClassVar[type[BufferSettings]] = BufferSettings

    def __init__(self, model: Pretrained | None, settings: Any) -> None:
        super().__init__(model, settings)
        self._buffer: dict[str, list[Sample]] = {}

    def learn_skill(
        self, skill: str, dialogues: Sequence[Dialogue], validation: Sequence[Dialogue], material: Material
    ) -> list[Sample]:
        samples = super().learn_skill(skill, dialogues, validation, material)
        kept = self._buffer.setdefault(skill, [])
        known = {_identity(sample) for sample in kept}
        count = self.settings.turns_to_keep(len(samples))
        chosen = (samples[number] for number in torch.randperm(len(samples))[:count].tolist())
        kept += [sample for sample in chosen if _identity(sample) not in known]
        return samples

    def add_buffer(self, task: Task) -> None:
        task.buffer = [self.vocabulary.encode(sample) for kept in self._buffer.values() for sample in kept]
        task.buffer_share = self.settings.buffer_share

    def edit(self, edit: Edit) -> None:
        super().edit(edit)
        self._buffer = renamed(self._buffer, edit)

    def state(self) -> State:
        buffer = {skill: [sample.to_json() for sample in kept] for skill, kept in self._buffer.items()}
        return {**super().state(), "buffer.json": buffer}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._buffer = {
            skill: list(map(Sample.from_json, rows)) for skill, rows in state["buffer.json"].items()
        }


def _identity(sample: Sample) -> tuple[str, ...]:
    return (*(cell.copy for cell in sample.cells), *sample.sketch)
