"""JSON data and dicts of arrays, each stored once under its hash and checked against it when read."""

import hashlib
import json
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from everlearn.errors import BotError
from everlearn.store.files import PARTIAL, DamagedError, refuse_link, status_of, write_atomically

_OBJECT_NAME = re.compile(r"[0-9a-f]{64}\.(json|safetensors)")


class Objects:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._verified: dict[str, tuple[int, ...]] = {}
        self.added: list[Path] = []
        """The files that were not there before, since the last commit."""

    def put(self, name: str, value: Any) -> str:
        suffix = Path(name).suffix
        if suffix == ".json":
            content = json.dumps(value).encode()
        else:
            import numpy as np
            import safetensors.numpy

            # safetensors writes an array's memory as it lies, whatever its strides.
            content = safetensors.numpy.save({k: np.asarray(a, order="C") for k, a in value.items()})
        stored = hashlib.sha256(content).hexdigest() + suffix
        path = self._path(stored)
        try:
            self.verify(stored)
        except DamagedError:
            if not path.exists():
                self.added.append(path)
            write_atomically(path, content)
            self._verified[stored] = self._identity(path)
        return stored

    def get(self, stored: str) -> Any:
        self.verify(stored)
        path = self._path(stored)
        try:
            return json.loads(path.read_bytes()) if path.suffix == ".json" else _arrays(path)
        except OSError, ValueError, RecursionError:
            raise DamagedError(path) from None

    def verify(self, stored: str) -> None:
        """A file is hashed again only if it has changed since it was last found sound."""
        path = self._path(stored)
        if self._verified.get(stored) == (identity := self._identity(path)):
            return
        try:
            with path.open("rb") as file:
                is_sound = hashlib.file_digest(file, "sha256").hexdigest() == path.stem
        except OSError:
            is_sound = False
        if not is_sound:
            raise DamagedError(path)
        self._verified[stored] = identity

    def keep_only(self, kept: Collection[str]) -> None:
        refuse_link(self._folder)
        for path in self._folder.glob("*"):
            if path.name not in kept and _OBJECT_NAME.fullmatch(path.name.removesuffix(PARTIAL)):
                path.unlink()

    @staticmethod
    def _identity(path: Path) -> tuple[int, ...]:
        status = status_of(path)
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def _path(self, stored: str) -> Path:
        if not _OBJECT_NAME.fullmatch(stored):
            raise BotError(f"A version in {self._folder.parent} names a file that is not the bot's own.")
        refuse_link(self._folder)
        return self._folder / stored


def _arrays(path: Path) -> Any:
    import safetensors.numpy

    try:
        return safetensors.numpy.load_file(path)
    except safetensors.SafetensorError, TypeError:
        raise DamagedError(path) from None


class StoredState(Mapping[str, Any]):
    """A method's files, each read when it is asked for."""

    def __init__(self, objects: Objects, files: Mapping[str, str]) -> None:
        self._objects, self._files = objects, files

    def __getitem__(self, name: str) -> Any:
        return self._objects.get(self._files[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)
