"""Files that are written whole or not at all, and checked against their hashes when read."""

import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from everlearn.errors import BotError

_OBJECT_NAME = re.compile(r"[0-9a-f]{64}\.(json|safetensors)")


def damaged(path: Path, cure: str = "Restore it, or `everlearn rollback` to another version.") -> BotError:
    return BotError(f"{path} is missing or damaged. {cure}")


def write_atomically(path: Path, content: bytes) -> None:
    """Only the holder of the lock writes, so one name for the partial file is enough."""
    path.parent.mkdir(exist_ok=True)
    partial = path.with_name(path.name + ".part")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    if os.name == "posix":  # A rename outlives a power cut only once its folder is flushed.
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _seal(data: Any) -> str:
    return hashlib.sha256(json.dumps(data).encode()).hexdigest()


def write_sealed(path: Path, data: Mapping[str, Any]) -> None:
    """Write JSON that carries its own hash."""
    write_atomically(path, json.dumps({**data, "sha256": _seal(data)}, indent=1).encode())


def read_sealed(path: Path) -> dict[str, Any]:
    try:
        data = dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        raise damaged(path) from None
    if data.pop("sha256", None) != _seal(data):
        raise damaged(path)
    return data


class Objects:
    """JSON data and dicts of arrays, each stored once under its hash."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.written = False

    def put(self, name: str, value: Any) -> str:
        import numpy as np
        import safetensors.numpy

        suffix = Path(name).suffix
        if suffix == ".json":
            content = json.dumps(value).encode()
        else:  # safetensors writes an array's memory as it lies, whatever its strides.
            content = safetensors.numpy.save({k: np.asarray(a, order="C") for k, a in value.items()})
        stored = hashlib.sha256(content).hexdigest() + suffix
        if not self._is_sound(stored):
            self.written = True
            write_atomically(self._path(stored), content)
        return stored

    def get(self, stored: str) -> Any:
        import safetensors.numpy

        self.verify(stored)
        path = self._path(stored)
        return json.loads(path.read_bytes()) if path.suffix == ".json" else safetensors.numpy.load_file(path)

    def verify(self, stored: str) -> None:
        if not self._is_sound(stored):
            raise damaged(self._path(stored))

    def keep_only(self, kept: set[str]) -> None:
        for path in self._folder.glob("*"):
            if path.name not in kept:
                path.unlink()

    def _is_sound(self, stored: str) -> bool:
        path = self._path(stored)
        try:
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest() == path.stem
        except OSError:
            return False

    def _path(self, stored: str) -> Path:
        if not _OBJECT_NAME.fullmatch(stored):
            raise BotError(f"A version in {self._folder.parent} names a file that is not the bot's own.")
        return self._folder / stored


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
