"""Teach a task-oriented bot new things from the new examples alone."""

from everlearn.bot import Bot
from everlearn.errors import BotError, DataError, EverlearnError, ModelError, UsageError
from everlearn.examples import Example, Guess, Parse, Slot, SlotValue

__all__ = [
    "Bot",
    "BotError",
    "DataError",
    "EverlearnError",
    "Example",
    "Guess",
    "ModelError",
    "Parse",
    "Slot",
    "SlotValue",
    "UsageError",
]
