"""Finding a pretrained model, and making sure that it is the one a bot learned on."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

from everlearn.errors import ModelError

_SHORT_NAMES = {"gpt2": "openai-community/gpt2", "distilgpt2": "distilbert/distilgpt2"}
# Weights, configuration and tokenizer: never a pickle, and never code.
_FILES = ["*.safetensors", "*.json", "*.txt", "*.model"]
_FOLDER_REVISION = "sha256-"
# Users of a mirror set a timeout of years to mean "never", and httpcore2 overflows past 24 days.
_LONGEST_WAIT_SECONDS = 86_400
_COMMIT = re.compile("[0-9a-f]{40}")


@dataclass(frozen=True)
class Pretrained:
    """A model on the Hugging Face hub at one commit, or a local folder with one content hash."""

    id: str
    revision: str

    @classmethod
    def find(cls, name: str) -> Pretrained:
        folder = Path(name).expanduser()
        if name and folder.is_dir():
            if not (folder / "config.json").is_file():
                raise ModelError(f"{name} has no config.json. Give a folder written by save_pretrained().")
            return cls(str(folder.resolve()), _fingerprint(folder))
        model_id = _SHORT_NAMES.get(name, name)
        return cls(model_id, _snapshot(model_id, None).name)

    def at(self, name: str) -> Pretrained | None:
        """This very model under a name, which may be a folder that it has moved to."""
        folder = Path(name).expanduser().resolve()
        if self.id in (_SHORT_NAMES.get(name, name), str(folder)):
            return self
        return Pretrained(str(folder), self.revision) if self._is_in(folder) else None

    def _is_in(self, folder: Path) -> bool:
        return (folder / "config.json").is_file() and _fingerprint(folder) == self.revision

    def folder(self) -> Path:
        if self.revision.startswith(_FOLDER_REVISION):
            if not self._is_in(Path(self.id)):
                raise ModelError(
                    f"The model in {self.id} is missing or has changed since the bot learned on it. "
                    "Put the original back, or say where it is with `everlearn configure --model DIR`."
                )
            return Path(self.id)
        # A branch or a tag could come to mean other weights, and anything else could be a path.
        if (
            not _COMMIT.fullmatch(self.revision)
            or (folder := _snapshot(self.id, self.revision)).name != self.revision
        ):
            raise ModelError(f"{self.revision!r} is no commit of {self.id!r}. Restore the bot from a backup.")
        return folder


def _fingerprint(folder: Path) -> str:
    whole = hashlib.sha256()
    for path in sorted(path for pattern in _FILES for path in folder.glob(pattern) if path.is_file()):
        with path.open("rb") as file:
            whole.update(hashlib.file_digest(file, "sha256").digest())
    return _FOLDER_REVISION + whole.hexdigest()


def _snapshot(model_id: str, revision: str | None) -> Path:
    """The model's folder in the hub's cache. The network is used only if it is not there."""
    from huggingface_hub import constants, snapshot_download

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_WAIT_SECONDS)
    failure = "it has no safetensors weights"
    for cached_only in (True, False):
        try:
            folder = Path(
                snapshot_download(
                    model_id,
                    revision=revision,
                    allow_patterns=_FILES,
                    ignore_patterns=["*/*"],
                    local_files_only=cached_only,
                )
            )
        except (OSError, ValueError) as error:
            if not cached_only:
                failure = str(error).strip().splitlines()[0].rstrip(".")
        else:
            if any(folder.glob("*.safetensors")):
                return folder
    raise ModelError(
        f"Cannot get the model {model_id!r} ({failure}). "
        "Give a Hugging Face id or a model's folder, and check the network."
    )
