"""Teach a task-oriented bot new things from the new examples alone."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from everlearn.bot import Bot
    from everlearn.conversion import convert
    from everlearn.dialogues import Dialogue, Reply, Table, Turn
    from everlearn.errors import BotError, DataError, EverlearnError, ModelError, UsageError
    from everlearn.examples import Example, Guess, Parse, Slot, SlotValue
    from everlearn.formats.columns import Columns
    from everlearn.lesson import CheckFailedError, Lesson
else:
    # A name's module is imported on first use, so that each command pays only for its own.
    def __getattr__(name: str) -> object:
        if name in __all__:
            for module in _MODULES:
                if found := vars(import_module(f"everlearn.{module}")).get(name):
                    globals()[name] = found
                    return found
        raise AttributeError(f"module 'everlearn' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*globals(), *__all__]


_MODULES = ("errors", "examples", "dialogues", "formats.columns", "lesson", "bot", "conversion")

__all__ = [
    "Bot",
    "BotError",
    "CheckFailedError",
    "Columns",
    "DataError",
    "Dialogue",
    "EverlearnError",
    "Example",
    "Guess",
    "Lesson",
    "ModelError",
    "Parse",
    "Reply",
    "Slot",
    "SlotValue",
    "Table",
    "Turn",
    "UsageError",
    "convert",
]
