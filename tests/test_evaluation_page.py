from html.parser import HTMLParser

from everlearn import Dialogue, Example, Parse, Slot, Turn
from everlearn.evaluation import Answers, evaluate
from everlearn.evaluation_page import evaluation_page
from tests.toys import marked

MARKUP = '<img src="x" onerror="alert(1)">&amp;'


class Page(HTMLParser):
    """The tags of a page, and the cells of each section's rows."""

    def __init__(self, parsed, replied=()):
        super().__init__()
        self.tags, self.sections, self._open = set(), {}, None
        self.feed(evaluation_page(evaluate(Answers(parsed, {"file": replied}))))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "tr":
            self._rows.append([])
        elif tag in ("td", "th"):
            self._rows[-1].append("")
        if tag in ("h2", "td", "th"):
            self._open = tag

    def handle_endtag(self, tag):
        if tag == self._open:
            self._open = None

    def handle_data(self, text):
        if self._open == "h2":
            self._rows = self.sections[text] = []
        elif self._open:
            self._rows[-1][-1] += text


def guessed(text, expected, predicted):
    return Example(text, expected, out_of_scope=expected is None), Parse(text, "s", predicted, 0.75)


def test_the_page_lists_every_confusion_and_mistake():
    wrong = [guessed(f"text {n}", f"intent {n}", "other") for n in range(30)]
    page = Page([guessed("fine", "pay", "pay"), *wrong, guessed("a", None, "pay"), guessed("b", None, "pay")])

    assert ["out of scope", "pay", "2", "a"] in page.sections["Confusions"]
    assert ["intent 29", "other", "1", "text 29"] in page.sections["Confusions"]
    assert page.sections["Confusions"][1][:3] == ["out of scope", "", "2"]
    texts = [row[0] for row in page.sections["Mistaken intents"][1:]]
    assert texts == [*(f"text {n}" for n in range(30)), "a", "b"]
    assert "Mistaken slots" not in page.sections


def test_slots_and_replies_are_shown_only_where_they_differ():
    right, wrong = marked("to [Oslo](city)"), marked("🎉 to [New York](city)")
    parsed = [
        (right, Parse(right.text).with_slots(right.slots)),
        (wrong, Parse(wrong.text).with_slots([Slot("day", 9, 13)])),
    ]
    dialogue = Dialogue([Turn("hi", "Hello"), Turn("bye", "Goodbye")], facts=[])
    page = Page(parsed, [(dialogue, ["hello", "Hello"])])

    assert page.sections["Mistaken slots"][1:] == [["🎉 to New Yorkcity", "🎉 to New Yorkday"]]
    assert page.sections["Replies that differ"][1:] == [["bye", "Goodbye", "Hello"]]


def test_markup_in_names_and_texts_stays_text_and_nothing_is_fetched():
    example = Example(MARKUP, MARKUP, [Slot(MARKUP, 0, 4)])
    page = Page([(example, Parse(MARKUP, "s", "</table>", 0.5))])

    assert page.sections["Mistaken intents"][1] == [MARKUP, MARKUP, "</table>", "0.50"]
    assert not page.tags & {"img", "script", "link"}
