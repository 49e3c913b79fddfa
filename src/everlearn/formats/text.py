"""A user's text file, in any of Unicode's encodings and with any line ends."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from everlearn.errors import DataError, located
from everlearn.limits import MAX_FILE_BYTES, MAX_LINE_CHARACTERS, MAX_LINES, check_limit

_SPLIT = "Split the file."


@contextmanager
def _opened(path: Path) -> Iterator[io.BufferedReader]:
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def _as_text(file: io.BufferedReader) -> io.TextIOWrapper:
    return io.TextIOWrapper(file, json.detect_encoding(file.peek(4)[:4]))


def _undecodable(place: object) -> DataError:
    return DataError(f'{place}: this is not UTF-8 or UTF-16 text. Save it as UTF-8 ("CSV UTF-8" in Excel).')


def read_bytes(path: Path, most: int = MAX_FILE_BYTES) -> bytes:
    with _opened(path) as file, located(path):
        check_limit(path.stat().st_size, most, "bytes", _SPLIT)
        content = bytearray()
        while chunk := file.read(2**20):  # A pipe has no size.
            content += chunk
            check_limit(len(content), most, "bytes", _SPLIT)
    return bytes(content)


def read_text(path: Path, most: int = MAX_FILE_BYTES) -> str:
    """The whole file, with every line end as "\\n"."""
    try:
        text = _as_text(io.BufferedReader(io.BytesIO(read_bytes(path, most)))).read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise _undecodable(at_line(path, line)) from None
    with located(path):
        check_limit(text.count("\n"), MAX_LINES, "lines", _SPLIT)
    return text


def read_lines(path: Path) -> Iterator[str]:
    """Yield each line without its ending. Unicode's own separators stay inside a line."""
    with _opened(path) as file, _as_text(file) as lines:
        try:
            for number, line in enumerate(iter(lambda: lines.readline(MAX_LINE_CHARACTERS + 1), ""), start=1):
                if len(line := line.removesuffix("\n")) > MAX_LINE_CHARACTERS:
                    with located(at_line(path, number)):
                        check_limit(len(line), MAX_LINE_CHARACTERS, "characters in a line", "Shorten it.")
                yield line
        except UnicodeDecodeError:
            raise _undecodable(path) from None


def at_line(path: object, number: int) -> str:
    return f"{path}, line {number}"
