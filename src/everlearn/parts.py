"""A version's methods in memory: loaded on first use, and stored again only if they changed."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from everlearn.errors import BotError, UsageError
from everlearn.method import DEFAULT_METHODS, Method, Role, method_type, role_of
from everlearn.pretrained import Pretrained
from everlearn.store.objects import Objects, StoredState
from everlearn.store.version import WRONG_SHAPE, Part

_LEARNS_FROM: dict[Role, str] = {"understanding": "examples of intents and slots", "dialogue": "dialogues"}
_START_AGAIN = "start a new bot, or `everlearn rebuild` one that keeps its examples"


class Parts:
    def __init__(self, objects: Objects, described: Mapping[str, Part]) -> None:
        self.described = dict(described)
        self._objects = objects
        self._loaded: dict[Role, Method[Any]] = {}
        self._changed: set[Role] = set()

    def method(self, role: Role) -> Method[Any]:
        return self._loaded.get(role) or self._load(role, self.described[role], {})

    def to_change(
        self,
        role: Role,
        settings: Mapping[str, Any] | None = None,
        method: str | None = None,
        model: str | None = None,
    ) -> Method[Any]:
        """A method with a change's settings, made if the bot has none yet. `save` will store it."""
        if method is not None and role_of(method) != role:
            raise UsageError(
                f"{method} learns from {_LEARNS_FROM[role_of(method)]}, and this lesson holds "
                f"{_LEARNS_FROM[role]}. Leave out --method, or check the file."
            )
        part = self.described.get(role)
        if part is None:
            part = _new_part(method or DEFAULT_METHODS[role], model, settings or {})
        elif method not in (None, part.method):
            raise UsageError(f"This bot learns by {part.method}. Leave out --method, or {_START_AGAIN}.")
        elif model:
            part = replace(part, model=_same_model(part, model))
        if role not in self._changed:
            self._changed.add(role)
            self._load(role, part, settings or {})
        return self._loaded[role]

    def discard(self, role: Role) -> None:
        """Make way for a new method."""
        del self.described[role]
        self._loaded.pop(role, None)
        self._changed.discard(role)

    def relocate(self, model: str) -> None:
        """Note where a base model's folder has moved to."""
        parts = {role: part for role, part in self.described.items() if part.model}
        if not parts:
            raise UsageError("This bot builds on no pretrained model. Leave out --model.")
        role = next((role for role, part in parts.items() if part.model and part.model.at(model)), min(parts))
        self.described[role] = replace(parts[role], model=_same_model(parts[role], model))

    def save(self) -> dict[str, Part]:
        for role in sorted(self._changed):
            files = {
                name: self._objects.put(name, value) for name, value in self._loaded[role].state().items()
            }
            self.described[role] = replace(self.described[role], files=files)
        self._changed.clear()
        return dict(self.described)

    def _load(self, role: Role, part: Part, given: Mapping[str, Any]) -> Method[Any]:
        kind = method_type(part.method)
        settings = kind.settings_type.resolve(given, part.settings)
        if (part.model is None) != (kind.default_model is None):
            raise _not_its_own(part)
        method = kind(part.model, settings)
        if part.files:
            try:
                method.restore(StoredState(self._objects, part.files))
            except WRONG_SHAPE as error:
                raise _not_its_own(part) from error
        self.described[role] = replace(part, settings=settings.to_remember())
        self._loaded[role] = method
        return method


def _not_its_own(part: Part) -> BotError:
    return BotError(
        f"This version's files are not what {part.method} writes. `everlearn rollback` to another."
    )


def _same_model(part: Part, name: str) -> Pretrained:
    if not (found := part.model and part.model.at(name)):
        base = part.model.id if part.model else "no pretrained model"
        raise UsageError(f"This bot is built on {base}. Leave out --model, or {_START_AGAIN}.")
    return found


def _new_part(method: str, model: str | None, settings: Mapping[str, Any]) -> Part:
    kind = method_type(method)
    kind.settings_type.resolve(settings, {})  # A mistyped key should not wait for a download.
    if kind.default_model is None:
        if model:
            raise UsageError(f"{method} builds on no pretrained model. Leave out --model.")
        return Part(method, None, {}, {})
    return Part(method, Pretrained.find(kind.default_model if model is None else model), {}, {})
