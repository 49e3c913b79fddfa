"""Methods that users write, one to a file. A file runs only if its user names it, and never for a bot."""

import hashlib
import inspect
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from everlearn.errors import UsageError, unknown
from everlearn.method import METHODS, Method

_TRUSTED_FILES = "EVERLEARN_METHODS"

_loaded: dict[str, tuple[bytes, type[Method[Any]]]] = {}


def is_file_name(method: str) -> bool:
    return method.endswith(".py")


def method_named(given: str) -> str:
    """The name of a method that a user gave by name, or as a file. A file's method is named by its stem."""
    return _load(Path(given)) if is_file_name(given) else given


def own_method(name: str) -> type[Method[Any]]:
    for file in map(Path, filter(None, os.environ.get(_TRUSTED_FILES, "").split(os.pathsep))):
        if file.stem == name and name not in _loaded:
            _load(file)
    if name not in _loaded:
        choices = unknown("method", name, [*METHODS, *_loaded])
        raise UsageError(f"{choices} For one of your own, put its file's path in {_TRUSTED_FILES}.")
    return _loaded[name][1]


def code_hash(name: str) -> str:
    return hashlib.sha256(_loaded[name][0]).hexdigest()


def _load(given: Path) -> str:
    file, name = given.expanduser().resolve(), given.stem
    if name in METHODS:
        raise UsageError(f"everlearn has a method named {name!r} already. Rename {given}.")
    if not file.is_file():
        raise UsageError(f"There is no Python file {given}. Check its path.")
    code = file.read_bytes()
    if name in _loaded and _loaded[name][0] == code:
        return name
    # Importing it could run stale bytecode, if it was edited within the second.
    module = sys.modules[f"_own_{name}"] = ModuleType(f"_own_{name}")
    module.__file__ = str(file)
    exec(compile(code, file, "exec"), vars(module))
    classes = (kind for _, kind in inspect.getmembers(module, inspect.isclass) if issubclass(kind, Method))
    own = [kind for kind in classes if kind.__module__ == module.__name__]
    leaves = [kind for kind in own if not any(kind in other.__mro__[1:] for other in own)]
    if len(leaves) != 1:
        raise UsageError(f"{given} defines {len(leaves)} methods. Give it one subclass of a method's class.")
    if inspect.isabstract(leaves[0]):
        raise UsageError(f"{given}: add {', '.join(sorted(leaves[0].__abstractmethods__))} to its class.")
    _loaded[name] = code, leaves[0]
    return name
