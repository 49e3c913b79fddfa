"""Joint training, the upper bound: every lesson trains on all the dialogues so far."""

from collections.abc import Sequence
from typing import Any

from everlearn.catalog import Edit
from everlearn.dialogue import renamed
from everlearn.dialogue.glmp.memory import Sample, samples_of
from everlearn.dialogue.glmp.method import Glmp
from everlearn.dialogue.glmp.task import Task
from everlearn.dialogues import Dialogue
from everlearn.method import Material, State
from everlearn.pretrained import Pretrained


class Joint(Glmp):
    """Stores every dialogue whole. It starts from the last lesson's weights."""

    def __init__(self, model: Pretrained | None, settings: Any) -> None:
        super().__init__(model, settings)
        self._kept: dict[str, tuple[list[Dialogue], list[Dialogue]]] = {}

    def learn_skill(
        self, skill: str, dialogues: Sequence[Dialogue], validation: Sequence[Dialogue], material: Material
    ) -> list[Sample]:
        taught, validated = self._kept.get(skill, ([], []))
        self._kept[skill] = _merged(taught, dialogues), _merged(validated, validation)
        everything = [dialogue for _, validated in self._kept.values() for dialogue in validated]
        return super().learn_skill(skill, dialogues, everything, material)

    def train(self, task: Task) -> None:
        dialogues = (dialogue for taught, _ in self._kept.values() for dialogue in taught)
        task.samples = [self.vocabulary.encode(sample) for row in dialogues for sample in samples_of(row)]
        super().train(task)

    def edit(self, edit: Edit) -> None:
        super().edit(edit)
        self._kept = renamed(self._kept, edit)

    def state(self) -> State:
        kept = {
            skill: [[row.to_json() for row in side] for side in sides] for skill, sides in self._kept.items()
        }
        return {**super().state(), "dialogues.json": kept}

    def restore(self, state: State) -> None:
        super().restore(state)
        for skill, (taught, validated) in state["dialogues.json"].items():
            self._kept[skill] = (
                list(map(Dialogue.from_json, taught)),
                list(map(Dialogue.from_json, validated)),
            )


def _merged(old: Sequence[Dialogue], new: Sequence[Dialogue]) -> list[Dialogue]:
    return list(dict.fromkeys([*old, *new]))
