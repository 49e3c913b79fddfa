"""A bot's files: written whole or not at all, and never reached through a link."""

import hashlib
import json
import os
import stat
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from everlearn.errors import BotError

PARTIAL = ".part"
_ROLL_BACK = "Restore it, or `everlearn rollback` to a sound version."


class DamagedError(BotError):
    def __init__(self, path: Path, cure: str = _ROLL_BACK) -> None:
        super().__init__(f"{path} is missing or damaged. {cure}")


def refuse_link(path: Path) -> None:
    if path.is_symlink():
        raise BotError(f"{path} is a link, and a bot holds only its own files. Put a copy in its place.")


def status_of(path: Path) -> os.stat_result:
    """Of a plain file. Opening a pipe or a device could wait for ever."""
    refuse_link(path)
    try:
        status = path.stat()
    except OSError:
        raise DamagedError(path) from None
    if not stat.S_ISREG(status.st_mode):
        raise DamagedError(path)
    return status


def write_atomically(path: Path, content: bytes) -> None:
    """Only the holder of the lock writes, so one name for the partial file is enough."""
    if not path.parent.is_dir():
        path.parent.mkdir()
        _flush_folder(path.parent.parent)
    partial = path.with_name(path.name + PARTIAL)
    try:
        partial.unlink(missing_ok=True)  # It could be a link.
        with partial.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    _flush_folder(path.parent)


def _flush_folder(path: Path) -> None:
    """A new name outlives a power cut only once its folder is flushed."""
    if os.name == "posix":
        folder = os.open(path, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def seal(data: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(data).encode()).hexdigest()


def write_sealed(path: Path, data: Mapping[str, Any]) -> None:
    """Write JSON that carries its own hash."""
    write_atomically(path, json.dumps({**data, "sha256": seal(data)}, indent=1).encode())


def read_object(path: Path) -> dict[str, Any]:
    status_of(path)
    try:
        data = json.loads(path.read_bytes())
    except OSError, ValueError, RecursionError:
        raise DamagedError(path) from None
    if not isinstance(data, dict):
        raise DamagedError(path)
    return data
