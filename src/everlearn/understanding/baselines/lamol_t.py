"""LAMOL with a start token for each task, so that every old task gets its share of the replay."""

from everlearn.understanding.baselines.lamol_g import LamolG
from everlearn.understanding.language.prompts import Piece, Task


class LamolT(LamolG):
    def start_token(self) -> list[int]:
        return self.model.soft_copies([self.prompter.end])

    def cue(self, task: Task) -> Piece:
        """After short lessons, the token alone would write the newest tasks and not its own."""
        return self.opening(task)
