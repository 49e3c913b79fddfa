"""Mistakes that a user can mend. Every message names the cause and the cure."""

import importlib
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from types import ModuleType

_MOST_CHOICES_SHOWN = 40
_MOST_CASES_SHOWN = 5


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


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put a file or a line in front of any complaint about data."""
    try:
        yield
    except DataError as error:
        raise DataError(f"{place}: {error}") from None


def some(cases: Sequence[str]) -> str:
    more = len(cases) - _MOST_CASES_SHOWN
    return "; ".join(cases[:_MOST_CASES_SHOWN]) + (f"; and {more:,} more" if more > 0 else "")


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
        # pip sees that everlearn is installed, wherever it came from, and adds only the extra's packages.
        python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
        raise UsageError(
            f'This needs {error.name}. Run: {python} -m pip install "everlearn[{extra}]"'
        ) from error
