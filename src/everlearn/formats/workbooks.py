"""An Excel workbook's visible sheets as rows of text."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from datetime import datetime, time
from pathlib import Path
from typing import Any

from everlearn.errors import DataError, located
from everlearn.formats.grids import TOP_ROWS, Grid, Row, filled_rows
from everlearn.formats.markup import whole
from everlearn.formats.text import read_bytes
from everlearn.limits import MAX_FILE_BYTES, check_limit, check_rows

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods", ".numbers")
_MOST_GROWTH = 200  # A real sheet unpacks to about 10 times its size.
_ROWS_IN_A_SHEET = 2**20
_MOST_TAGS = 10_000_000
_ALWAYS_UNPACKED = 5_000_000


def read_workbook(path: Path) -> list[Grid]:
    import openpyxl

    content = read_bytes(path)
    if not content:
        return []
    with located(path), warnings.catch_warnings(action="ignore"):
        try:
            _check_unpacked(content)
            book = openpyxl.load_workbook(
                io.BytesIO(content), read_only=True, data_only=True, keep_links=False
            )
            return [_grid(path, sheet) for sheet in book.worksheets if sheet.sheet_state == "visible"]
        except DataError:
            raise
        except (
            Exception
        ) as error:  # A damaged workbook fails in any of openpyxl's parsers, each in its own way.
            raise DataError(
                f"This is not a readable .xlsx workbook ({type(error).__name__}). "
                "Save it as .xlsx with no password, or as CSV."
            ) from None


def _check_unpacked(content: bytes) -> None:
    """`zipfile` never unpacks more than an entry declares."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        most = min(MAX_FILE_BYTES, max(_ALWAYS_UNPACKED, _MOST_GROWTH * len(content)))
        size = sum(entry.file_size for entry in archive.infolist())
        check_limit(size, most, "bytes when unpacked", "Save the sheet as CSV.")
        for entry in archive.infolist():  # Counting takes a hundredth of the time of parsing.
            part = archive.read(entry)
            check_rows(part.count(b"</v></c></row>") + part.count(b"</is></c></row>") - TOP_ROWS)
            check_limit(part.count(b"<"), _MOST_TAGS, "XML tags in a sheet", "Save the sheet as CSV.")


def _grid(path: Path, sheet: Any) -> Grid:
    def rows() -> Iterator[Row]:
        for number, cells in enumerate(sheet.iter_rows(), start=1):
            check_limit(number, _ROWS_IN_A_SHEET, "rows in a sheet", "Save it again from Excel.")
            yield number, list(map(_shown, cells))

    sheet.reset_dimensions()  # Some programs state them wrongly.
    return Grid(f"{path}, sheet {sheet.title!r}, row", filled_rows(rows()), sheet.title)


def _shown(cell: Any) -> str:
    value = whole(cell.value)
    if value is None or isinstance(value, str):
        # Excel writes a carriage return as _x000D_, which openpyxl leaves.
        return (value or "").replace("_x000D_", "\r").replace("\r\n", "\n")
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime):
        return value.date().isoformat() if value.time() == time() else value.isoformat(" ")
    if isinstance(value, int | float) and (
        digits := re.fullmatch(r"(0{1,30})(?:\.(0{1,30}))?", cell.number_format)
    ):
        decimals = len(digits[2] or "")
        return f"{value:0{len(digits[0])}.{decimals}f}"
    return str(value)
