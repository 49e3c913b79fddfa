"""What `reply` and `chat` read: dialogues that await a reply, and the table to talk about."""

import logging
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from everlearn.dialogues import Dialogue, Table
from everlearn.errors import DataError, located
from everlearn.formats.files import text_and_kind
from everlearn.formats.grids import TOP_ROWS, Grid, read_csv, unguarded, usual_width
from everlearn.formats.json_files import json_values, unwrapped
from everlearn.formats.records import DialogueReader, check_awaits_reply
from everlearn.formats.workbooks import WORKBOOK_SUFFIXES, read_workbook

logger = logging.getLogger(__name__)

_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)
_UNIT = re.compile(r"[(\[].*[)\]]|\W+|[a-z]{1,2}|min|EUR|USD|GBP")


def read_questions(path: Path) -> Iterator[Dialogue]:
    reader = DialogueReader()
    for place, row in unwrapped(json_values(path, text_and_kind(path)[0])):
        with located(place):
            check_awaits_reply(dialogue := reader.read(row))
        yield dialogue


def read_table(path: Path) -> Table:
    """A table with no rows is allowed: the bot then has nothing to look up."""
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        rows = _named_cells(_only_table(path, read_workbook(path)))
    else:
        text, kind = text_and_kind(path)
        if kind == "json":
            rows = [row for _, row in unwrapped(json_values(path, text), ("kb", "rows", "data"))]
        else:
            rows = _named_cells(read_csv(path, text))
    with located(path):
        table = Table(rows)
    if not table:
        logger.warning("%s has no rows, so there is nothing to look up.", path)
    return table


def _only_table(path: Path, grids: list[Grid]) -> Grid:
    filled = [grid for grid in grids if grid.rows]
    tables = [grid for grid in filled if len(grid.rows) > 1 and usual_width(grid.rows) > 1] or filled
    if len(tables) > 1:
        names = ", ".join(repr(grid.sheet) for grid in tables)
        raise DataError(f"{path}: several sheets hold a table: {names}. Hide the others, or save one as CSV.")
    return tables[0] if tables else Grid("", [])


def _header_index(grid: Grid) -> int:
    """A title is one cell above wider rows, or a narrower block that an empty row sets apart."""
    top = [(number, sum(bool(cell.strip()) for cell in cells)) for number, cells in grid.rows[:TOP_ROWS]]
    for index in range(1, len(top)):
        (before, _), (number, width) = top[index - 1], top[index]
        widest_above = max(width for _, width in top[:index])
        is_wide_below = sum(below > 1 for _, below in top[index:]) * 2 > len(top) - index
        if width > widest_above and ((widest_above == 1 and is_wide_below) or number > before + 1):
            return index
    return 0


def _named_cells(grid: Grid) -> list[Mapping[str, object]]:
    if not grid.rows:
        return []
    index = _header_index(grid)
    number, header = grid.rows[index][0], [name.strip() for name in grid.rows[index][1]]
    named = [name for name in header if name]
    if len(set(named)) < len(named):
        twice = next(name for name in named if named.count(name) > 1)
        raise DataError(f"{grid.place(number)}: two columns are named {twice!r}. Rename one.")
    if index:
        logger.warning("%s is taken as the header, and what is above it as a title.", grid.place(number))
    # A first column with no name is a margin, or the index that pandas writes.
    first = header.index(named[0])
    rows: list[Mapping[str, object]] = []
    for number, cells in grid.rows[index + 1 :]:
        names = header + [""] * (len(cells) - len(header))
        pairs = list(zip(names, map(unguarded, cells), strict=False))[first:]
        if any(cell.strip() and not name for name, cell in pairs):
            raise DataError(
                f"{grid.place(number)}: a cell of this row has no column name above it. "
                "Name every column in one header row, and put a text that holds the separator in quotes."
            )
        rows.append(dict(pairs))
        filled = [cell.strip() for cell in cells if cell.strip()]
        if number == grid.rows[-1][0] and _TOTAL.fullmatch(filled[0]):
            logger.warning("%s is read as a row. If it holds totals, delete it.", grid.place(number))
        if len(rows) == 1 and all(map(_UNIT.fullmatch, filled)):
            logger.warning("%s is read as a row. If it holds units, delete it.", grid.place(number))
    return rows
