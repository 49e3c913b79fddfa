"""CSV files and Excel sheets as rows of text."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import multimode

from everlearn.errors import DataError, located
from everlearn.formats.text import at_line
from everlearn.limits import MAX_CELLS, MAX_COLUMNS, MAX_FILE_BYTES, MAX_ROWS, check_limit, check_rows

TOP_ROWS = 50
"""A header is among this many rows."""
_SEPARATORS = ",;\t|"
_SEPARATOR_LINE = re.compile(r'"?sep=([^"\n ])"? *\n', re.IGNORECASE)
_TOP_CHARACTERS = 200_000
_FORMULA = re.compile(r"'*[=+\-@\s]")

Row = tuple[int, list[str]]


@dataclass(frozen=True)
class Grid:
    row_word: str
    """What stands before a row's number in a message."""
    rows: list[Row]
    """Each row that has anything in it, with its number, and without its last empty cells."""
    sheet: str | None = None

    def place(self, number: int) -> str:
        return f"{self.row_word} {number}"


def filled_rows(rows: Iterable[Row]) -> list[Row]:
    filled, cells_seen, characters = [], 0, 0
    for number, cells in rows:
        cells_seen += len(cells) + 1
        characters += sum(map(len, cells))  # A workbook can show one long text in every cell.
        check_limit(cells_seen, MAX_CELLS, "cells", "Delete the unused rows and columns.")
        check_limit(characters, MAX_FILE_BYTES, "characters", "Split the file.")
        while cells and not cells[-1].strip():
            cells.pop()
        if cells:
            check_limit(len(cells), MAX_COLUMNS, "columns", "Check that the file's lines have ends.")
            filled.append((number, cells))
            if len(filled) > MAX_ROWS:
                check_rows(len(filled) - TOP_ROWS)
    return filled


def usual_width(rows: list[Row]) -> int:
    return max(multimode(len(cells) for _, cells in rows[:TOP_ROWS]), default=0)


def read_csv(path: Path, text: str, merit: Callable[[list[Row]], int] = lambda rows: 0) -> Grid:
    """Split by the separator under which the top rows have the most `merit`, and then the evenest widths."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_FILE_BYTES))
    separators = "\t" + _SEPARATORS if path.suffix.lower() == ".tsv" else _SEPARATORS
    if stated := _SEPARATOR_LINE.match(text):
        separators, text = stated[1], text[stated.end() - 1 :]

    def fit(separator: str) -> tuple[int, int]:
        top = filled_rows(islice(_rows(text[:_TOP_CHARACTERS], separator, strict=False), 10 * TOP_ROWS))
        width = usual_width(top)
        return merit(top), sum(len(cells) == width > 1 for _, cells in top)

    try:
        with located(path):
            separator = max(separators, key=fit)
            rows = filled_rows(_rows(text, separator, strict=True))
    except _BadQuoteError as error:
        if separator != "\t":
            raise DataError(
                f"{at_line(path, error.args[0])}: a cell begins with a quote and does not end with one. "
                'Put the whole cell in quotes, and double those within it: "say ""hi"" twice".'
            ) from None
        with located(path):  # Most programs but Excel write tab-separated text with no quoting.
            rows = filled_rows(enumerate((line.split("\t") for line in text.split("\n")), start=1))
    return Grid(f"{path}, line", rows)


class _BadQuoteError(Exception):
    pass


def _rows(text: str, separator: str, *, strict: bool) -> Iterator[Row]:
    lines = (line[0] for line in re.finditer(r"[^\n]*\n|[^\n]+", text))
    reader, number = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict), 1
    try:
        for cells in reader:
            yield number, cells
            number = reader.line_num + 1
    except csv.Error:
        raise _BadQuoteError(number) from None


def guarded(cell: str) -> str:
    """An apostrophe keeps a spreadsheet from running the cell as a formula."""
    return "'" + cell if _FORMULA.match(cell) else cell


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
