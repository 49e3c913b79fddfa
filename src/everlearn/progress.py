"""How long work tells a watcher where it is."""

from dataclasses import dataclass
from pathlib import Path

TRAINING = "Training"
CHECKPOINT_SECONDS = 120.0


@dataclass(frozen=True)
class Keeping:
    """The file in which a training keeps its state, and how often it does."""

    path: Path
    seconds: float


class Progress:
    """Ignores everything. Subclass it to draw a bar or to record a learning curve."""

    def start(self, activity: str, total: int) -> None:
        """A new activity of `total` units has begun, and the one before it is over."""

    def advance(self, units: int = 1) -> None:
        """Some units of the current activity are done."""

    def skip(self, units: int) -> None:
        """Some units were done before the work was stopped, so they say nothing of its pace."""

    def stepped(self) -> None:
        """A training step is over, and the method can answer with its new weights."""

    def expect(self, seconds: float) -> None:
        """The whole of a work of many activities has about this long to go."""

    def keeping(self) -> Keeping | None:
        """For the training that is about to start, if it should outlive a kill."""
        return None


SILENT = Progress()
