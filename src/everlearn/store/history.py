"""Moving among a bot's versions, and deleting old ones."""

import logging
from collections.abc import Iterator
from contextlib import suppress

from everlearn.errors import BotError, UsageError, unknown
from everlearn.store import Store
from everlearn.store.files import DamagedError
from everlearn.store.version import Version

logger = logging.getLogger(__name__)


def readable_versions(store: Store) -> list[Version]:
    versions = []
    for number in store.numbers():
        try:
            versions.append(store.version(number))
        except DamagedError as error:
            logger.warning("%s", error)
    return versions


def roll_back(store: Store, number: int | None) -> Version:
    with store.writing():
        if number is not None and number not in store.numbers():
            raise unknown("version", number, store.numbers())
        target = _nearest_sound(store) if number is None else store.version(number)
        store.move_to(target)
    return target


def _nearest_sound(store: Store) -> Version:
    passed = []
    for number in _earlier(store):
        try:
            store.verify(version := store.version(number))
        except DamagedError as error:
            logger.warning("Version %d is passed over: %s", number, error)
            passed.append(number)
        else:
            return version
    if passed:
        raise BotError(
            f"{store.folder} has no sound version before the current one. Restore it from a backup."
        )
    raise UsageError(f"{store.folder} has no version before the current one.")


def _earlier(store: Store) -> Iterator[int]:
    """The current version's ancestors. Where damage hides a parent, the next lower number stands in."""
    numbers = store.numbers()
    try:
        number = store.current_number()
    except DamagedError:
        number = max(numbers) + 1
    while True:
        bound = number - 1
        with suppress(DamagedError):
            bound = min(bound, store.version(number).parent or 0)
        if not (number := max((older for older in numbers if older <= bound), default=0)):
            return
        yield number


def purge(store: Store, keep: int) -> list[int]:
    if keep < 1:
        raise UsageError("The current version always stays, so keep 1 or more.")
    with store.writing():
        kept, numbers = [], store.numbers()
        if current := store.current():
            store.verify(current)
            others = (
                version for version in readable_versions(store)[::-1] if version.number != current.number
            )
            kept = [current, *others][:keep]
        store.keep_only(kept)
    return sorted(set(numbers) - {version.number for version in kept})
