"""HTML pages that need no script and no other file, in which text is always escaped."""

from collections.abc import Iterable, Sequence
from html import escape
from importlib import resources

_MOST_ROWS = 2000


class Html(str):
    """Markup that this module wrote. Any other string is text, and is escaped."""


def page(title: str, body: Html) -> str:
    style = resources.files(__package__).joinpath("pages.css").read_text("utf-8")
    return (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; """
        """style-src 'unsafe-inline'; img-src data:">\n"""
        f"{tag('title', title, ' · everlearn')}\n<style>\n{style}</style>\n{body}\n</html>\n"
    )


def tag(name: str, *children: object, **attributes: str) -> Html:
    listed = "".join(f' {key.rstrip("_")}="{escape(value)}"' for key, value in attributes.items())
    inner = "".join(child if isinstance(child, Html) else escape(str(child)) for child in children)
    return Html(f"<{name}{listed}>" + ("" if name == "img" else f"{inner}</{name}>"))


def section(title: str, *parts: str) -> str:
    return tag("section", tag("h2", title), *parts) if any(parts) else ""


def table(columns: Sequence[str], rows: Sequence[Iterable[object]]) -> str:
    if not rows:
        return ""
    head = tag("tr", *(tag("th", column, scope="col") for column in columns))
    lines = (tag("tr", *map(_cell, row)) for row in rows[:_MOST_ROWS])
    note = tag("caption", f"The first {_MOST_ROWS:,} of {len(rows):,}.") if len(rows) > _MOST_ROWS else ""
    return tag("div", tag("table", note, tag("thead", head), tag("tbody", *lines)), class_="scrolls")


def _cell(value: object) -> Html:
    return tag("td", f"{value:.1f}" if isinstance(value, float) else value)
