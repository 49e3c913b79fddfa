"""Teach a task-oriented bot new things from the new examples alone."""

from everlearn.bot import Bot
from everlearn.conversion import convert
from everlearn.dialogues import Dialogue, Reply, Table, Turn
from everlearn.errors import BotError, DataError, EverlearnError, ModelError, UsageError
from everlearn.examples import Example, Guess, Parse, Slot, SlotValue
from everlearn.formats.columns import Columns
from everlearn.lesson import CheckFailedError, Lesson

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
