"""Lines of a user's text file."""

from collections.abc import Iterator
from pathlib import Path

from everlearn.errors import DataError


def read_lines(path: Path) -> Iterator[str]:
    """Yield each line without its ending. Unicode's own separators stay inside a line."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            for line in file:
                yield line.removesuffix("\n")
    except UnicodeDecodeError:
        raise DataError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}. Give the path of a file.") from None
