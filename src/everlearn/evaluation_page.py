"""An evaluation as one HTML page that needs no script and no other file."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from importlib import resources

from everlearn.evaluation import SCORE_NAMES, Evaluation, confusions_in, has_wrong_intent, has_wrong_slots
from everlearn.examples import Example, Parse
from everlearn.metrics.answers import Span, Tally

_MOST_ROWS = 2000
_MOST_INTENTS_IN_MATRIX = 20

Confusions = Mapping[tuple[str | None, str | None], Sequence[str]]


class _Html(str):
    """Markup that this module wrote. Any other string is text, and is escaped."""


def evaluation_page(evaluation: Evaluation) -> str:
    confusions = confusions_in(evaluation.mistakes)
    wrong_intents = [pair for pair in evaluation.mistakes if has_wrong_intent(*pair)]
    wrong_slots = [pair for pair in evaluation.mistakes if has_wrong_slots(*pair)]
    turns = [(turn.user, turn.system, reply) for turn, reply in evaluation.other_replies]
    body = _tag(
        "main",
        _tag("h1", "Evaluation"),
        _tiles(evaluation),
        _section("Confusions", _matrix(confusions, evaluation.intents), _confusion_table(confusions)),
        _section("Mistaken intents", _intent_mistakes(wrong_intents)),
        _section("Mistaken slots", _slot_mistakes(wrong_slots)),
        _section("Replies that differ", _table(("User", "Expected", "Replied"), turns)),
        _section("Intents, weakest first", _tally_table("Intent", evaluation.intents)),
        _section("Slots, weakest first", _tally_table("Slot", evaluation.slots)),
    )
    style = resources.files(__package__).joinpath("evaluation_page.css").read_text("utf-8")
    return (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; """
        """style-src 'unsafe-inline'">\n"""
        f"<title>Evaluation · everlearn</title>\n<style>\n{style}</style>\n{body}\n</html>\n"
    )


def _tag(name: str, *children: object, **attributes: str) -> _Html:
    listed = "".join(f' {key.rstrip("_")}="{escape(value)}"' for key, value in attributes.items())
    inner = "".join(child if isinstance(child, _Html) else escape(str(child)) for child in children)
    return _Html(f"<{name}{listed}>{inner}</{name}>")


def _section(title: str, *parts: str) -> str:
    return _tag("section", _tag("h2", title), *parts) if any(parts) else ""


def _table(columns: Sequence[str], rows: Sequence[Iterable[object]]) -> str:
    if not rows:
        return ""
    head = _tag("tr", *(_tag("th", column, scope="col") for column in columns))
    lines = (_tag("tr", *map(_cell, row)) for row in rows[:_MOST_ROWS])
    note = _tag("caption", f"The first {_MOST_ROWS:,} of {len(rows):,}.") if len(rows) > _MOST_ROWS else ""
    return _tag("div", _tag("table", note, _tag("thead", head), _tag("tbody", *lines)), class_="scrolls")


def _cell(value: object) -> _Html:
    return _tag("td", f"{value:.1f}" if isinstance(value, float) else value)


def _intent(name: str | None) -> _Html:
    return _tag("code", name) if name else _tag("em", "out of scope")


def _tiles(evaluation: Evaluation) -> _Html:
    figures = {SCORE_NAMES[key]: f"{s:.1f}" for key, s in evaluation.scores().items() if s is not None}
    if evaluation.examples:
        figures |= {"Examples": f"{evaluation.examples:,}", "With a mistake": f"{len(evaluation.mistakes):,}"}
    if evaluation.replies:
        figures["Turns"] = f"{evaluation.replies.turns:,}"
    return _tag("dl", *(_tag("div", _tag("dt", name), _tag("dd", shown)) for name, shown in figures.items()))


def _matrix(confusions: Confusions, tallies: Mapping[str, Tally]) -> str:
    if not confusions:
        return ""
    names = list(dict.fromkeys(name for pair in confusions for name in pair))[:_MOST_INTENTS_IN_MATRIX]
    counts = Counter({pair: len(texts) for pair, texts in confusions.items()})
    greatest = max(counts.values())

    def cell(expected: str | None, predicted: str | None) -> _Html:
        if expected == predicted:
            return _tag("td", tallies[expected].right if expected else "", class_="right")
        count = counts[expected, predicted]
        shade = f"background: rgb(225 85 60 / {0.15 + 0.55 * count / greatest:.2f})"
        return _tag("td", count, style=shade) if count else _tag("td")

    head = _tag("tr", _tag("td"), *(_tag("th", _intent(name), scope="col") for name in names))
    rows = (
        _tag("tr", _tag("th", _intent(row), scope="row"), *(cell(row, column) for column in names))
        for row in names
    )
    caption = _tag("caption", "The most confused intents. Rows were expected, and columns predicted.")
    return _tag("div", _tag("table", caption, head, *rows, class_="matrix"), class_="scrolls")


def _confusion_table(confusions: Confusions) -> str:
    rows = [(*map(_intent, pair), len(texts), texts[0]) for pair, texts in confusions.items()]
    return _table(("Expected", "Predicted", "Times", "For example"), rows)


def _intent_mistakes(mistakes: Sequence[tuple[Example, Parse]]) -> str:
    rows = [
        (e.text, _intent(e.intent), _intent(p.intent), f"{p.confidence:.2f}" if p.intent else "")
        for e, p in sorted(mistakes, key=lambda pair: -pair[1].confidence)
    ]
    return _table(("Text", "Expected", "Predicted", "Confidence"), rows)


def _slot_mistakes(mistakes: Sequence[tuple[Example, Parse]]) -> str:
    rows = [(_marked(e.text, e.slots or ()), _marked(e.text, p.slots)) for e, p in mistakes]
    return _table(("Expected", "Predicted"), rows)


def _marked(text: str, slots: Sequence[Span]) -> _Html:
    """A slot that overlaps the one before it repeats the shared words."""
    parts: list[str] = []
    done = 0
    for slot in sorted(slots, key=lambda slot: slot.start):
        parts += [
            text[done : slot.start],
            _tag("mark", text[slot.start : slot.end], _tag("small", slot.name)),
        ]
        done = max(done, slot.end)
    return _tag("span", *parts, text[done:])


def _tally_table(kind: str, tallies: Mapping[str, Tally]) -> str:
    weakest_first = sorted(tallies.items(), key=lambda item: item[1].f1)
    rows = [(_tag("code", name), t.expected, t.precision, t.recall, t.f1) for name, t in weakest_first]
    return _table((kind, "Examples", "Precision", "Recall", "F1"), rows)
