"""A bot's folder: numbered versions that commit atomically and share their unchanged files.

bot.json           the format, the current version and the latest. Replacing it is the commit.
versions/N.json    what version N knows, and the hashes of its files
objects/HASH.EXT   JSON and safetensors files, named by their SHA-256
"""

import json
import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from everlearn.errors import BotError
from everlearn.store.objects import Objects, damaged, read_sealed, write_atomically, write_sealed
from everlearn.store.version import Version

logger = logging.getLogger(__name__)

FORMAT = 1
_LOCK = ".everlearn.lock"


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.objects = Objects(folder / "objects")
        self._head_path = folder / "bot.json"

    def exists(self) -> bool:
        return self._head_path.is_file()

    def current(self) -> Version | None:
        number = self.current_number()
        return self.version(number) if number else None

    def current_number(self) -> int:
        """0 until the first lesson."""
        return self._head()["current"]

    def numbers(self) -> list[int]:
        # A file past the latest was left by a lesson that died before it committed.
        latest = self._head()["latest"]
        stems = (path.stem for path in (self.folder / "versions").glob("*.json"))
        return sorted(int(stem) for stem in stems if stem.isdecimal() and int(stem) <= latest)

    def version(self, number: int) -> Version:
        return Version.from_json(read_sealed(self._version_path(number)))

    def verify(self, version: Version) -> None:
        for name in version.object_names():
            self.objects.verify(name)

    @contextmanager
    def writing(self, *, create: bool = False) -> Iterator[None]:
        """Hold the one writer's lock. If the body fails, the folder is left as it was found."""
        import filelock

        made_folder = not self.folder.exists()
        if not (create and self._is_vacant()):
            self._head()
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            lock = filelock.FileLock(self.folder / _LOCK)
            try:
                lock.acquire(timeout=0)
            except filelock.Timeout:
                logger.warning("Waiting for another change to %s to finish.", self.folder)
                lock.acquire()
        except OSError as error:
            raise self._unwritable(error) from error
        made_bot = not self.exists()
        try:
            if made_bot:
                self._write_head(0, 0)
            yield
        except BaseException as error:
            self._discard_uncommitted(made_bot, made_folder)
            if isinstance(error, OSError):
                raise self._unwritable(error) from error
            raise
        finally:
            lock.release()

    def commit(self, version: Version) -> Version:
        """Give a version whose objects are written the next number, and make it current."""
        head = self._head()
        version = replace(version, number=head["latest"] + 1, parent=head["current"] or None)
        write_sealed(self._version_path(version.number), version.to_json())
        self._write_head(version.number, version.number)
        return version

    def move_to(self, version: Version) -> None:
        self.verify(version)
        self._write_head(version.number, self._head()["latest"])

    def keep_only(self, numbers: set[int]) -> None:
        """Delete every other version, and the files that only those used."""
        kept = {name for number in numbers for name in self.version(number).object_names()}
        for path in (self.folder / "versions").glob("*"):
            if path not in map(self._version_path, numbers):
                path.unlink()
        self.objects.keep_only(kept)

    def _discard_uncommitted(self, made_bot: bool, made_folder: bool) -> None:
        if self.exists() and (numbers := self.numbers()):
            if self.objects.written:
                self.keep_only(set(numbers))
        elif made_bot:
            for name in ("objects", "versions"):
                shutil.rmtree(self.folder / name, ignore_errors=True)
            self._head_path.unlink(missing_ok=True)
            if made_folder:
                shutil.rmtree(self.folder, ignore_errors=True)

    def _is_vacant(self) -> bool:
        if not self.folder.is_dir():
            return not self.folder.exists()
        return all(path.name in (_LOCK, "bot.json.part") for path in self.folder.iterdir())

    def _version_path(self, number: int) -> Path:
        return self.folder / "versions" / f"{number}.json"

    def _head(self) -> dict[str, Any]:
        if not self.folder.exists():
            raise BotError(f"There is no bot at {self.folder}. `everlearn learn` makes one.")
        if not self.exists():
            raise BotError(
                f"{self.folder} is not a bot: it has no bot.json. Give a bot's folder, or a new one to learn."
            )
        try:
            head = json.loads(self._head_path.read_bytes())
            if head["format"] > FORMAT:
                raise BotError(
                    f"{self.folder} has format {head['format']}, and this everlearn reads up to {FORMAT}. "
                    "Upgrade everlearn."
                )
            return {key: int(head[key]) for key in ("current", "latest")}
        except (OSError, ValueError, KeyError, TypeError):
            raise damaged(self._head_path, "Restore it from a backup.") from None

    def _write_head(self, current: int, latest: int) -> None:
        head = {"format": FORMAT, "current": current, "latest": latest}
        write_atomically(self._head_path, json.dumps(head).encode())

    def _unwritable(self, error: OSError) -> BotError:
        return BotError(
            f"Cannot write {error.filename or self.folder}: {error.strerror}. The bot is unchanged."
        )
