"""Mistakes that a user can mend. Every message names the cause and the cure."""

import importlib
from collections.abc import Iterable
from types import ModuleType

_MOST_CHOICES_SHOWN = 40


class EverlearnError(Exception):
    """The base of every error that everlearn raises on purpose."""


class DataError(EverlearnError):
    """An example or a file of examples cannot be used."""


class BotError(EverlearnError):
    """A bot's folder is missing, damaged, or from a newer release."""


class ModelError(EverlearnError):
    """A base model cannot be found or used."""


class UsageError(EverlearnError):
    """A name or a setting is unknown, or does not suit this bot."""


def unknown(kind: str, name: object, choices: Iterable[object]) -> UsageError:
    names = [str(choice) for choice in choices]
    if not names:
        return UsageError(f"Unknown {kind} {name!r}. There are none to choose from.")
    more = len(names) - _MOST_CHOICES_SHOWN
    listed = ", ".join(names[:_MOST_CHOICES_SHOWN]) + (f" and {more} more" if more > 0 else "")
    return UsageError(f"Unknown {kind} {name!r}. Choose from: {listed}.")


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise UsageError(
            f"This needs {error.name}. In everlearn's checkout, run: pip install '.[{extra}]'"
        ) from error
