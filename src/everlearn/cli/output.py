"""Results on standard output and warnings on standard error. Users' text is never markup."""

import json
import logging
import sys
from collections.abc import Iterable, Sequence

from everlearn.words import printable


def print_json(row: object) -> None:
    is_unicode = (sys.stdout.encoding or "").lower() == "utf-8"
    print(printable(json.dumps(row, ensure_ascii=not is_unicode)))


def print_file(text: str) -> None:
    """As UTF-8 in any locale, so that it can be redirected to a file."""
    if sys.stdout.isatty():
        print("\n".join(map(printable, text.split("\n"))), end="")
    else:
        sys.stdout.flush()
        sys.stdout.buffer.write(text.encode(errors="replace"))
        sys.stdout.buffer.flush()


def say(text: str = "") -> None:
    print(printable(text))


def complain(text: str) -> None:
    print(printable(text), file=sys.stderr)


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    rows = list(rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, column in enumerate(columns):
        is_numeric = any(isinstance(row[index], int | float) for row in rows)
        table.add_column(Text(printable(column)), justify="right" if is_numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(_cell(value))) for value in row))
    Console(width=None if sys.stdout.isatty() else 140).print(table)


def _cell(value: object) -> str:
    return "" if value is None else f"{value:.1f}" if isinstance(value, float) else str(value)


class WarningHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        complain(f"Warning: {record.getMessage()}")
