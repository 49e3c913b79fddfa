"""Where the corpora's files are: in a folder that the user names, or downloaded and checked."""

import hashlib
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
            url = f"{origin}/{source['origin']}"
            if "git_blob" in source:
                return download_blob(url, source["git_blob"], cache / name)
            return download(url, source["sha256"], cache / name)
        path = self.data_dir / name
        if not path.is_file():
            raise DataError(f"{path} is missing. Check --data-dir, or leave it out to download the corpora.")
        return path


def download_blob(url: str, blob_id: str, target: Path) -> Path:
    """For a file that is known by its id in Git."""
    path = download(url, None, target)
    content = path.read_bytes()
    if hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest() != blob_id:
        path.unlink()
        raise DataError(f"{url} does not have the expected hash. Try again, or give --data-dir.")
    return path


def download(url: str, sha256: str | None, target: Path) -> Path:
    """Fetch a file unless a sound copy is there already."""
    pooch = import_extra("pooch", "bench")
    try:
        return Path(pooch.retrieve(url, sha256 and f"sha256:{sha256}", fname=target.name, path=target.parent))
    except ValueError:
        raise DataError(f"{url} does not have the expected SHA-256. Try again, or give --data-dir.") from None
    except OSError as error:
        raise DataError(
            f"Cannot download {url} ({type(error).__name__}). Check the network, or give --data-dir."
        ) from None
