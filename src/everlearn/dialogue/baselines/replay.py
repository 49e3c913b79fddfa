"""Replay alone: TCDR's buffer and batches, with none of its three losses."""

from everlearn.dialogue.glmp.buffer import Buffered
from everlearn.dialogue.glmp.task import Task


class Replay(Buffered):
    def train(self, task: Task) -> None:
        self.add_buffer(task)
        super().train(task)
