"""LAMOL with a start token for each task, so that every old task gets its share of the replay."""

from everlearn.understanding.baselines.lamol_g import LamolG


class LamolT(LamolG):
    def start_token(self) -> list[int]:
        return self.model.soft_copies([self.prompter.end])
