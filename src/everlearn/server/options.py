"""How a bot is served."""

from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class DucklingOptions:
    url: str
    locale: str | None = None
    timezone: str | None = None
    dimensions: Sequence[str] = ()


@dataclass(frozen=True)
class Options:
    host: str
    port: int
    token: str | None = field(repr=False)
    workers: int
    inbox: int
    duckling: DucklingOptions | None
