"""Examples from a table: a CSV file, an Excel sheet or a data frame."""

import json
import re
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from everlearn.errors import DataError, located
from everlearn.examples import Example, check_text
from everlearn.formats.columns import Columns, candidates, missing, places
from everlearn.formats.contents import Contents
from everlearn.formats.grids import TOP_ROWS, Grid, Row, read_csv, unguarded, usual_width
from everlearn.formats.markup import has_marks, unmarked
from everlearn.formats.records import example_from
from everlearn.formats.workbooks import read_workbook
from everlearn.limits import check_rows

_LABELS = {"intent", "slots", "out_of_scope"}
_YES_AND_NO = dict.fromkeys(("true", "yes", "y", "1", "x"), True) | dict.fromkeys(
    ("false", "no", "n", "0"), False
)
_SHEET_ERROR = re.compile(r"#(N/A|NAME\?|(VALUE|REF|DIV/0|NUM|NULL)!)")


def read_text_table(path: Path, text: str, contents: Contents, columns: Columns) -> None:
    _read_grid(read_csv(path, text, lambda rows: _header(rows, columns)[0]), contents, columns)


def read_sheet(path: Path, contents: Contents, columns: Columns) -> None:
    grids = [grid for grid in read_workbook(path) if grid.rows]
    if columns.sheet is not None:
        chosen = [grid for grid in grids if grid.sheet == columns.sheet]
    else:
        merits = [_header(grid.rows, columns)[0] for grid in grids]
        chosen = [grid for grid, merit in zip(grids, merits, strict=True) if merit == max(merits)]
    if len(chosen) != 1 and grids:
        names = ", ".join(repr(grid.sheet) for grid in chosen or grids)
        cause = "several sheets could hold the examples" if chosen else f"no sheet {columns.sheet!r} has rows"
        raise DataError(f"{path}: {cause}. Choose with --sheet from: {names}.")
    for grid in chosen:
        _read_grid(grid, contents, columns)
    for grid in grids if columns.sheet is None else ():
        if grid is not chosen[0]:
            contents.doubt("Sheets with no header of examples were skipped", f"{grid.sheet!r} in {path}")


def _header(rows: Sequence[Row], columns: Columns) -> tuple[int, int]:
    """Of the top rows that name a text column, the first that names a label too. Its merit and index."""
    best = (0, 0)
    for index, (_, cells) in enumerate(rows[:TOP_ROWS]):
        found = candidates(cells, columns)
        merit = ("text" in found) * (1 + bool(found.keys() & _LABELS))
        best = (merit, index) if merit > best[0] else best
    return best


def _read_grid(grid: Grid, contents: Contents, columns: Columns) -> None:
    if not grid.rows:
        return
    merit, index = _header(grid.rows, columns)
    (number, header), body = grid.rows[index], grid.rows[index + 1 :]
    if columns.text and missing(header, columns) and all(map(str.isdecimal, columns.named.values())):
        body, header = grid.rows, [str(place + 1) for place in range(usual_width(grid.rows))]
    elif not merit:
        number, header = max(grid.rows[:TOP_ROWS], key=lambda row: len(row[1]))
    with located(grid.place(number)):
        found = find_columns(header, columns)
        check_rows(len(body))

    def fields(number: int, cells: list[str]) -> dict[str, str]:
        if len(cells) > len(header) and grid.sheet is None:
            raise DataError(
                f"{grid.place(number)}: this row has {len(cells)} cells, and the header {len(header)}. "
                "Put a text that holds the separator in double quotes, and name every column."
            )
        return {field: cells[place] for field, place in found.items() if place < len(cells)}

    rows = ((grid.place(number), fields(number, cells)) for number, cells in body if cells != header)
    add_rows(rows, contents, header, found, grid.place(number))


def find_columns(header: Sequence[str], columns: Columns) -> dict[str, int]:
    found = places(header, columns)
    if absent := missing(header, columns):
        raise DataError(f"There is no column {absent[0]!r}. Choose from: {_listed(header)}.")
    if "text" not in found and "tokens" not in found:
        raise DataError(
            f"No column is named like text or utterance: there are {_listed(header)}. Name them with "
            "--text-column and --intent-column, which take numbers where there is no header."
        )
    return found


def _listed(header: Sequence[str]) -> str:
    return ", ".join(reprlib.repr(name) for name in header[:20] if name.strip())


def add_rows(
    rows: Iterable[tuple[str, Mapping[str, Any]]],
    contents: Contents,
    header: Sequence[str],
    found: Mapping[str, int],
    header_place: str,
) -> None:
    """Where any text is marked, one with no mark has no slots. Otherwise it says nothing of them."""
    rows = list(rows)
    is_marked = any(
        _is_blank(row.get("slots")) and isinstance(text := row.get("text"), str) and has_marks(text)
        for _, row in rows
    )
    unread = [
        name.strip() for place, name in enumerate(header) if name.strip() and place not in found.values()
    ]
    contents.unread.update(unread)
    if rows and not (is_marked or found.keys() & _LABELS):
        raise DataError(
            f"{header_place}: No column is named like intent or label: there are {_listed(header)}. "
            "Name it with --intent-column."
        )
    if unread and "intent" not in found:
        contents.doubt("No intents are read unless --intent-column names one of these", _listed(unread))
    for place, row in rows:
        if not all(map(_is_blank, row.values())):
            with located(place):
                example = example_in(row, is_marked=is_marked)
                contents.add(example)
            if any(_SHEET_ERROR.fullmatch(cell or "") for cell in (example.text, example.intent)):
                contents.doubt("Cells that look like a spreadsheet's errors were read as text", place)
            if "intent" in found and not example.gives_intent:
                contents.doubt("Rows with no intent teach only slots", place)


def _is_blank(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def example_in(cells: Mapping[str, Any], *, is_marked: bool) -> Example:
    """With anything in its `slots` cell, a row's text stands as it is. Otherwise it may have marks."""
    row = {field: _value(field, cell) for field, cell in cells.items() if not _is_blank(cell)}
    if isinstance(row.get("text"), str) and "slots" not in row:
        check_text(row["text"], "The text")
        row["text"], slots = unmarked(row["text"].strip())
        row["slots"] = slots if is_marked else None
    if (
        row.get("slots") is None
        and row.get("intent") is None
        and not row.get("out_of_scope")
        and "text" in row
    ):
        raise DataError("The row has no intent. Fill it in on every row, also under a merged cell.")
    return example_from(row)


def _value(field: str, cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    if field == "out_of_scope":
        return _YES_AND_NO.get(cell.strip().lower(), cell)
    if field in ("slots", "tokens", "metadata") and re.match(r"\s*([\[{]|null\s*$)", cell):
        try:
            return json.loads(cell)
        except ValueError, RecursionError:
            raise DataError(
                f"The {field} cell is not valid JSON. Correct it, or rename the column."
            ) from None
    return unguarded(cell)
