"""An evaluation as one HTML page that needs no script and no other file."""

from collections import Counter
from collections.abc import Mapping, Sequence

from everlearn.evaluation import Evaluation, confusions_in, has_wrong_intent, has_wrong_slots
from everlearn.examples import Example, Parse
from everlearn.metrics import SCORE_NAMES
from everlearn.metrics.answers import Span, Tally
from everlearn.pages import Html, page, section, table, tag

_MOST_INTENTS_IN_MATRIX = 20

Confusions = Mapping[tuple[str | None, str | None], Sequence[str]]


def evaluation_page(evaluation: Evaluation) -> str:
    confusions = confusions_in(evaluation.mistakes)
    wrong_intents = [pair for pair in evaluation.mistakes if has_wrong_intent(*pair)]
    wrong_slots = [pair for pair in evaluation.mistakes if has_wrong_slots(*pair)]
    turns = [(turn.user, turn.system, reply) for turn, reply in evaluation.other_replies]
    body = tag(
        "main",
        tag("h1", "Evaluation"),
        _tiles(evaluation),
        section("Confusions", _matrix(confusions, evaluation.intents), _confusion_table(confusions)),
        section("Mistaken intents", _intent_mistakes(wrong_intents)),
        section("Mistaken slots", _slot_mistakes(wrong_slots)),
        section("Replies that differ", table(("User", "Expected", "Replied"), turns)),
        section("Intents, weakest first", _tally_table("Intent", evaluation.intents)),
        section("Slots, weakest first", _tally_table("Slot", evaluation.slots)),
    )
    return page("Evaluation", body)


def _intent(name: str | None) -> Html:
    return tag("code", name) if name else tag("em", "out of scope")


def _tiles(evaluation: Evaluation) -> Html:
    figures = {SCORE_NAMES[key]: f"{s:.1f}" for key, s in evaluation.scores().items() if s is not None}
    if evaluation.examples:
        figures |= {"Examples": f"{evaluation.examples:,}", "With a mistake": f"{len(evaluation.mistakes):,}"}
    if evaluation.replies:
        figures["Turns"] = f"{evaluation.replies.turns:,}"
    return tag("dl", *(tag("div", tag("dt", name), tag("dd", shown)) for name, shown in figures.items()))


def _matrix(confusions: Confusions, tallies: Mapping[str, Tally]) -> str:
    if not confusions:
        return ""
    names = list(dict.fromkeys(name for pair in confusions for name in pair))[:_MOST_INTENTS_IN_MATRIX]
    counts = Counter({pair: len(texts) for pair, texts in confusions.items()})
    greatest = max(counts.values())

    def cell(expected: str | None, predicted: str | None) -> Html:
        if expected == predicted:
            return tag("td", tallies[expected].right if expected else "", class_="right")
        count = counts[expected, predicted]
        shade = f"background: rgb(225 85 60 / {0.15 + 0.55 * count / greatest:.2f})"
        return tag("td", count, style=shade) if count else tag("td")

    head = tag("tr", tag("td"), *(tag("th", _intent(name), scope="col") for name in names))
    rows = (
        tag("tr", tag("th", _intent(row), scope="row"), *(cell(row, column) for column in names))
        for row in names
    )
    caption = tag("caption", "The most confused intents. Rows were expected, and columns predicted.")
    return tag("div", tag("table", caption, head, *rows, class_="matrix"), class_="scrolls")


def _confusion_table(confusions: Confusions) -> str:
    rows = [(*map(_intent, pair), len(texts), texts[0]) for pair, texts in confusions.items()]
    return table(("Expected", "Predicted", "Times", "For example"), rows)


def _intent_mistakes(mistakes: Sequence[tuple[Example, Parse]]) -> str:
    rows = [
        (e.text, _intent(e.intent), _intent(p.intent), f"{p.confidence:.2f}" if p.intent else "")
        for e, p in sorted(mistakes, key=lambda pair: -pair[1].confidence)
    ]
    return table(("Text", "Expected", "Predicted", "Confidence"), rows)


def _slot_mistakes(mistakes: Sequence[tuple[Example, Parse]]) -> str:
    rows = [(_marked(e.text, e.slots or ()), _marked(e.text, p.slots)) for e, p in mistakes]
    return table(("Expected", "Predicted"), rows)


def _marked(text: str, slots: Sequence[Span]) -> Html:
    """A slot that overlaps the one before it repeats the shared words."""
    parts: list[str] = []
    done = 0
    for slot in sorted(slots, key=lambda slot: slot.start):
        parts += [
            text[done : slot.start],
            tag("mark", text[slot.start : slot.end], tag("small", slot.name)),
        ]
        done = max(done, slot.end)
    return tag("span", *parts, text[done:])


def _tally_table(kind: str, tallies: Mapping[str, Tally]) -> str:
    weakest_first = sorted(tallies.items(), key=lambda item: item[1].f1)
    rows = [(tag("code", name), t.expected, t.precision, t.recall, t.f1) for name, t in weakest_first]
    return table((kind, "Examples", "Precision", "Recall", "F1"), rows)
