"""Where the corpora's files are: in a folder that the user names, or downloaded and checked."""

import json
import os
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

import platformdirs

from everlearn.errors import DataError, import_extra

_ORIGIN = "https://raw.githubusercontent.com"


@dataclass(frozen=True)
class CorpusFiles:
    data_dir: Path | None = None

    def path(self, name: str) -> Path:
        if self.data_dir is None:
            source = json.loads(resources.files(__package__).joinpath("sources.json").read_bytes())[name]
            origin = os.environ.get("EVERLEARN_CORPUS_MIRROR", _ORIGIN)
            cache = platformdirs.user_cache_path("everlearn") / "corpora"
            return download(f"{origin}/{source['origin']}", source["sha256"], cache / name)
        path = self.data_dir / name
        if not path.is_file():
            raise DataError(f"{path} is missing. Check --data-dir, or leave it out to download the corpora.")
        return path


def download(url: str, sha256: str, target: Path) -> Path:
    """Fetch a file unless a sound copy is there already."""
    pooch = import_extra("pooch", "bench")
    try:
        return Path(pooch.retrieve(url, f"sha256:{sha256}", fname=target.name, path=target.parent))
    except ValueError:
        raise DataError(f"{url} does not have the expected SHA-256. Try again, or give --data-dir.") from None
    except OSError as error:
        raise DataError(
            f"Cannot download {url} ({type(error).__name__}). Check the network, or give --data-dir."
        ) from None
