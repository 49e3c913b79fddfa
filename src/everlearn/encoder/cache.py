"""The user's cache of encoders that are ready to run. All of it can be made again."""

import hashlib
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import platformdirs

from everlearn.pretrained import Pretrained

_SIZES = "sizes.txt"
MAX_TOKENS = 256
RECIPE = "int8-1"
"""Names how features are computed. A bot's statistics hold only for the recipe that made them."""


def prepared(model: Pretrained) -> Path:
    key = hashlib.sha256(f"{RECIPE} {model.revision} {_SIZES}".encode()).hexdigest()[:32]
    folder = platformdirs.user_cache_path("everlearn") / "encoders" / key
    if folder.is_dir() and not _is_whole(folder):
        shutil.rmtree(folder, ignore_errors=True)
    if not folder.is_dir():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            draft = Path(scratch) / key
            _prepare(model, draft)
            try:
                draft.rename(folder)
            except OSError:
                if not folder.is_dir():  # Otherwise another process got there first.
                    raise
    return folder


def _sizes(folder: Path) -> str:
    return repr(sorted((path.name, path.stat().st_size) for path in folder.iterdir() if path.name != _SIZES))


def _is_whole(folder: Path) -> bool:
    """Programs that clean caches delete some files and leave others."""
    try:
        return (folder / _SIZES).read_bytes() == _sizes(folder).encode()
    except OSError:
        return False


def _prepare(model: Pretrained, folder: Path) -> None:
    from everlearn.encoder.checkpoint import Checkpoint
    from everlearn.encoder.graph import build_graph

    source = model.folder()
    checkpoint = Checkpoint(source, model.id)
    if not (source / "tokenizer.json").is_file():
        raise checkpoint.unusable("it has no tokenizer.json")
    positions = checkpoint.position_table()[:MAX_TOKENS]
    bias = checkpoint.attention_bias(len(positions))
    folder.mkdir()
    shutil.copyfile(source / "tokenizer.json", folder / "tokenizer.json")
    (folder / "graph.onnx").write_bytes(build_graph(checkpoint, biased=bias is not None))
    np.save(folder / "tokens.npy", checkpoint.token_table())
    np.save(folder / "positions.npy", positions)
    if bias is not None:
        np.save(folder / "bias.npy", bias)
    (folder / _SIZES).write_bytes(_sizes(folder).encode())
    for path in folder.iterdir():
        with path.open("r+b") as file:
            os.fsync(file.fileno())
