"""How long work tells a watcher where it is."""


class Progress:
    """Ignores everything. Subclass it to draw a bar or to record a learning curve."""

    def start(self, activity: str, total: int) -> None:
        """A new activity of `total` units has begun, and the one before it is over."""

    def advance(self, units: int = 1) -> None:
        """Some units of the current activity are done."""

    def stepped(self) -> None:
        """A training step is over, and the method can answer with its new weights."""


SILENT = Progress()
