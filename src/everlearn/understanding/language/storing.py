"""A solver that keeps real examples, as `er` and `multi` do."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from everlearn.catalog import Edit
from everlearn.examples import Example
from everlearn.method import State
from everlearn.pretrained import Pretrained
from everlearn.understanding.language.prompts import Task
from everlearn.understanding.language.solver import Assigned, Solver
from everlearn.words import likeness


class Storing(Solver):
    """Also stores the text of the examples in `kept`."""

    def __init__(self, model: Pretrained | None, settings: Any) -> None:
        super().__init__(model, settings)
        self.kept: dict[Task, list[Example]] = {}

    def drop_corrected(self, assigned: Assigned) -> None:
        """A text that is taught again loses its old answer."""
        for task, rows in assigned:
            taught = {likeness(row.text) for row in rows}
            self.kept[task] = [row for row in self.kept.get(task, ()) if likeness(row.text) not in taught]

    def keep(self, task: Task, rows: Sequence[Example]) -> None:
        self.kept[task] += [replace(row, metadata=None) for row in rows]

    def edit(self, edit: Edit) -> None:
        for task, rows in self.kept.items():
            if task.skill == edit.skill and edit.kind != "skill":
                rows[:] = filter(None, map(edit.applied_to_example, rows))
        super().edit(edit)
        self.kept = {task: self.kept[task] for task in self.tasks}

    def state(self) -> State:
        kept = [[row.to_json() for row in self.kept[task]] for task in self.tasks]
        return {**super().state(), "examples.json": kept}

    def restore(self, state: State) -> None:
        super().restore(state)
        for task, rows in zip(self.tasks, state["examples.json"], strict=True):
            self.kept[task] = list(map(Example.from_stored, rows))
