"""What a run is: one method on one stream, with everything that could change its result."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from everlearn.benchmarks.files import CorpusFiles
from everlearn.benchmarks.own_streams import fingerprint, load_own_stream
from everlearn.benchmarks.streams import CLASS_STREAMS, SIZES, Stage, check_stream, is_own, load_stream
from everlearn.errors import UsageError, unknown
from everlearn.method import METHODS, Method, check_seed, method_type, role_of, small_model
from everlearn.own_methods import code_hash, is_file_name, method_named
from everlearn.pretrained import Pretrained
from everlearn.settings import Settings


@dataclass(frozen=True)
class Run:
    stream: str
    """A name, or the path of a list of files."""
    method: str
    """A name, or the path of a Python file."""
    order: int = 1
    size: str = "small"
    seed: int = 0
    model: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    split: Literal["test", "valid"] = "test"
    decoding: Literal["free", "constrained"] = "free"

    def __post_init__(self) -> None:
        check_stream(self.stream, self.order, self.size)
        check_seed(self.seed)
        method_named(self.method)
        if (self.kind.role == "dialogue") != self.has_dialogues:
            suitable = (name for name in METHODS if role_of(name) != self.kind.role)
            raise unknown(f"method for {self.stream}:", self.method, suitable)
        _ = self.resolved_settings, self.name

    def load_method(self) -> None:
        """A worker has not read the method's file yet."""
        if is_file_name(self.method) and code_hash(method_named(self.method)) != self.hashes["method"]:
            raise UsageError(f"{self.method} has changed since this began. Run the command again.")

    @property
    def kind(self) -> type[Method[Any]]:
        return method_type(self.method_name)

    @property
    def method_name(self) -> str:
        return Path(self.method).stem if is_file_name(self.method) else self.method

    @property
    def stream_name(self) -> str:
        return Path(self.stream).name

    @cached_property
    def _own_stages(self) -> list[Stage]:
        return load_own_stream(Path(self.stream), self.order, self.split) if is_own(self.stream) else []

    def stages(self, data_dir: Path | None) -> list[Stage]:
        files = CorpusFiles(data_dir)
        return self._own_stages or load_stream(self.stream, self.order, self.size, files, self.split)

    @property
    def has_dialogues(self) -> bool:
        return self._own_stages[0].has_dialogues if self._own_stages else self.stream == "dialogue"

    @property
    def gives_skill(self) -> bool:
        return self.stream not in CLASS_STREAMS and not self.has_dialogues

    @property
    def lesson_settings(self) -> dict[str, Any]:
        """The size's cap on epochs, where the method has one, under what the user set."""
        has_cap = "max_epochs" in self.kind.settings_type.model_fields and not self._own_stages
        return {**({"max_epochs": SIZES[self.size].max_epochs} if has_cap else {}), **self.settings}

    @property
    def resolved_settings(self) -> Settings:
        return self.kind.settings_type.resolve(self.lesson_settings, {})

    @property
    def given_settings(self) -> dict[str, Any]:
        """What the user set, as the method reads it."""
        return self.resolved_settings.model_dump(include=set(self.settings))

    @property
    def base_model(self) -> str | None:
        return self.model or (None if self.size == "full" else small_model(self.method_name))

    @cached_property
    def hashes(self) -> dict[str, str]:
        """A user's files count by their contents."""
        hashes = {}
        if self._own_stages:
            hashes["stream"] = fingerprint(self._own_stages)
        if is_file_name(self.method):
            hashes["method"] = code_hash(self.method_name)
        if self.model and Path(self.model).is_dir():
            hashes["model"] = Pretrained.find(self.model).revision
        return hashes

    @cached_property
    def name(self) -> str:
        """Differs between any two runs that could give different results."""
        digest = hashlib.sha256(json.dumps(asdict(self) | self.hashes, sort_keys=True).encode()).hexdigest()
        return f"{Path(self.stream).stem}-{self.size}-{self.method_name}-order{self.order}-{digest[:8]}"
