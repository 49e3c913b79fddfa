"""The base of every method's settings: the keys that `--set` takes."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, PositiveFloat, PositiveInt, ValidationError

from everlearn.errors import UsageError, unknown


class Settings(BaseModel):
    """A value of None lets the method choose one that suits the lesson."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    fixed: ClassVar[frozenset[str]] = frozenset()
    """Settings that shape the model, so that only a bot's first lesson can choose them."""
    lasting: ClassVar[frozenset[str]] = frozenset()
    """Settings that hold until a lesson changes them. All others apply to one lesson."""

    epochs: PositiveInt | None = None
    batch_size: PositiveInt | None = None
    learning_rate: PositiveFloat | None = None

    @classmethod
    def resolve(cls, given: Mapping[str, Any], remembered: Mapping[str, Any]) -> Self:
        """Check what the user set, on top of what the bot remembers from earlier lessons."""
        for key in given:
            if key not in cls.model_fields:
                raise unknown("setting", key, sorted(cls.model_fields))
        try:
            settings = cls.model_validate({**remembered, **given})
        except ValidationError as error:
            first = error.errors()[0]
            raise UsageError(f"Setting {first['loc'][0]}={first['input']}: {first['msg']}.") from None
        for key in sorted(cls.fixed if remembered else ()):
            if getattr(settings, key) != (first := remembered.get(key, cls.model_fields[key].default)):
                raise UsageError(
                    f"This bot's first lesson fixed {key}={first}. Start a new bot to change it."
                )
        return settings

    def to_remember(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in sorted(self.fixed | self.lasting)}
