"""A bot's folder: numbered versions that commit atomically and share their unchanged files.

bot.json           the format, the current version and the latest. Replacing it is the commit.
versions/N.json    what version N knows, and the hashes of its files
objects/HASH.EXT   JSON and safetensors files, named by their SHA-256
"""

import logging
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from everlearn.errors import BotError
from everlearn.store.files import PARTIAL, DamagedError, read_object, refuse_link, seal, write_sealed
from everlearn.store.objects import Objects
from everlearn.store.version import WRONG_SHAPE, Version

logger = logging.getLogger(__name__)

FORMAT = 2
_LOCK = ".everlearn.lock"
_VERSION_NAME = re.compile(r"[1-9][0-9]{0,17}\.json")
_LITTER = (".DS_Store", "Thumbs.db", "desktop.ini", ".gitkeep")


class _Head(NamedTuple):
    current: int
    latest: int


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.objects = Objects(folder / "objects")
        self._head_path = folder / "bot.json"
        self._drafted = 0

    def exists(self) -> bool:
        return self._head_path.is_file()

    def current(self) -> Version | None:
        number = self.current_number()
        return self.version(number) if number else None

    def current_number(self) -> int:
        """0 until the first lesson."""
        return self._head().current

    def numbers(self) -> list[int]:
        # A file past the latest was left by a lesson that died before it committed.
        latest = self._latest()
        return [number for number in self._numbers_on_disk() if number <= latest]

    def version(self, number: int) -> Version:
        path = self._version_path(number)
        try:
            version = Version.from_json(self._read(path))
        except WRONG_SHAPE:
            raise DamagedError(path) from None
        if version.number != number:
            raise DamagedError(path)
        return version

    def verify(self, version: Version) -> None:
        for name in sorted(version.answering_objects()):
            self.objects.verify(name)

    @contextmanager
    def writing(self, *, create: bool = False) -> Iterator[None]:
        """Hold the one writer's lock. If the body fails before it commits, the folder is left as found."""
        made_folder = not self.folder.exists()
        if not (create and self._is_vacant()):
            self._latest()
        try:
            with self._locked():
                made_bot = self._is_vacant()
                try:
                    if made_bot:
                        self._write_head(0, 0)
                    yield
                except BaseException:
                    with suppress(OSError, BotError):  # The first failure is the one to report.
                        self._discard_uncommitted(made_bot, made_folder)
                    raise
                finally:
                    self.objects.added.clear()
                    self._drafted = 0
        except OSError as error:
            raise BotError(
                f"Cannot write {error.filename or self.folder}: {error.strerror or error}. "
                "The bot is whole. Check the disk's space and the folder's permissions."
            ) from error
        finally:
            if made_folder:
                with suppress(OSError):  # It is empty only if the first lesson failed.
                    self.folder.rmdir()

    def commit(self, version: Version) -> Version:
        """Give a version whose objects are written the next number, and make it current."""
        head = self._head()
        version = replace(version, number=head.latest + 1, parent=head.current or None)
        self._drafted = version.number
        write_sealed(self._version_path(version.number), {"format": FORMAT, **version.to_json()})
        self._write_head(version.number, version.number)
        return version

    def move_to(self, version: Version) -> None:
        self.verify(version)
        self._write_head(version.number, self._latest())

    def keep_only(self, versions: Collection[Version]) -> None:
        """Delete every other version, and then the files that only those used."""
        for number in set(self._numbers_on_disk()) - {version.number for version in versions}:
            self._version_path(number).unlink()
        for partial in self._versions_folder().glob(f"*.json{PARTIAL}"):
            partial.unlink()
        self.objects.keep_only({name for version in versions for name in version.object_names()})

    @contextmanager
    def _locked(self) -> Iterator[None]:
        import filelock

        self.folder.mkdir(parents=True, exist_ok=True)
        refuse_link(self.folder / _LOCK)
        lock = filelock.FileLock(self.folder / _LOCK)
        try:
            lock.acquire(timeout=0)
        except filelock.Timeout:
            logger.warning("Waiting for another change to %s to finish.", self.folder)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def _discard_uncommitted(self, made_bot: bool, made_folder: bool) -> None:
        head = _Head(0, 0) if made_bot and not self.exists() else self._head()
        committed = self.version(head.current).object_names() if head.current else set()
        if self._drafted > head.latest:
            self._version_path(self._drafted).unlink(missing_ok=True)
        for path in self.objects.added:
            if path.name not in committed:
                path.unlink(missing_ok=True)
        if made_bot and not head.latest:
            for name in ("objects", "versions"):
                with suppress(FileNotFoundError):
                    (self.folder / name).rmdir()
            self._head_path.unlink(missing_ok=True)
            if made_folder:
                (self.folder / _LOCK).unlink()  # Windows refuses, but deletes it when it is released.

    def _is_vacant(self) -> bool:
        try:
            return all(path.name in (_LOCK, "bot.json" + PARTIAL, *_LITTER) for path in self.folder.iterdir())
        except OSError:
            return not self.folder.exists()

    def _versions_folder(self) -> Path:
        refuse_link(self.folder / "versions")
        return self.folder / "versions"

    def _version_path(self, number: int) -> Path:
        return self._versions_folder() / f"{number}.json"

    def _numbers_on_disk(self) -> list[int]:
        paths = self._versions_folder().glob("*.json")
        return sorted(int(path.stem) for path in paths if _VERSION_NAME.fullmatch(path.name))

    def _latest(self) -> int:
        """Where bot.json is damaged, the versions tell: each is written only once its files are."""
        try:
            return self._head().latest
        except DamagedError:
            if not (numbers := self._numbers_on_disk()):
                raise DamagedError(
                    self._head_path, "No version is left. Restore the bot from a backup."
                ) from None
            return numbers[-1]

    def _head(self) -> _Head:
        if not self.exists():
            if not self.folder.exists():
                raise BotError(f"There is no bot at {self.folder}. `everlearn learn` makes one.")
            if not (self.folder / "objects").is_dir() or not self._numbers_on_disk():
                raise BotError(
                    f"{self.folder} is not a bot: it has no bot.json. "
                    "Give a bot's folder, or a new one to learn."
                )
        data = self._read(self._head_path)
        head = _Head(data.get("current", -1), data.get("latest", -1))
        if not all(type(number) is int for number in head) or not 0 <= head.current <= head.latest:
            raise DamagedError(self._head_path)
        return head

    def _read(self, path: Path) -> dict[str, Any]:
        data = read_object(path)
        format_ = data.get("format", 1)
        if isinstance(format_, int) and format_ > FORMAT:
            raise BotError(
                f"{self.folder} has format {format_}, and this everlearn reads up to {FORMAT}. "
                "Upgrade everlearn."
            )
        is_unsealed = path == self._head_path and format_ == 1 and "sha256" not in data
        if not is_unsealed and data.pop("sha256", None) != seal(data):
            raise DamagedError(path)
        return data

    def _write_head(self, current: int, latest: int) -> None:
        write_sealed(self._head_path, {"format": FORMAT, "current": current, "latest": latest})
