"""Rasa's files, and what their synonyms, tables, patterns, roles and groups do to a parse."""

import json
import shutil

import pytest

from everlearn import Bot, DataError, Example, Slot, convert
from everlearn.formats.files import read_path
from everlearn.formats.gathering import gather
from everlearn.lexicon import Lexicon
from tests.toys import CARDS, marked, read_examples

FORMS = r"""
version: "3.1"
nlu:
- intent: hello
  examples: |
    - hi  there # all "of" it
    -caf\u00e9
    - hi  there # all "of" it
    no dash
      - too deep
- intent: order
  metadata: &team {team: sales, rank: 2, code: 007}
  examples:
  - text: |
      [a couple](count:2) of
      [teas]{"entity": "item", "group": "1", "value": 7}
    metadata: {checked: true}
  - text: '[Bern][{"entity": "town", "role": "from"}, {"entity": "town", "role": "to"}] [x] (y) [4][b]'
- intent: faq/hours
  metadata: *team
  examples: |
    - when do you open
- intent: nlu_fallback
  examples: |
    - moo
- synonym: "2"
  examples: |
    - a pair
- regex: code
  examples: |
    - \d{3}
- lookup: town
  examples: |
    - Bern
- lookup: town
  examples: |
    - Biel (Bienne)
responses:
  utter_faq/hours:
  - text: 9
    buttons: [{title: no, payload: /deny}]
stories: []
"""
TEAM = {"team": "sales", "rank": 2, "code": "007"}
TOWNS = ["Bern", "Basel", "Geneva", "Chur", "Thun", "Lugano", "Aarau", "Sion"]


def block(kind, name, lines):
    return f"- {kind}: {name}\n  examples: |\n" + "".join(f"    - {line}\n" for line in lines)


def write(path, *blocks):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("nlu:\n" + "".join(blocks), encoding="utf-8")
    return path


def mark(text, entity, **details):
    return f"[{text}]{json.dumps({'entity': entity, **details})}"


def test_every_form_of_the_yaml_is_read_and_survives_convert(tmp_path):
    (path := tmp_path / "nlu.yml").write_text(FORMS)
    contents = read_path(path)
    assert contents.rows == [
        marked('hi  there # all "of" it', "hello"),
        marked("café", "hello"),
        Example(
            "a couple of\nteas", "order", [Slot("count", 0, 8, value="2"), Slot("item", 12, 16, None, "1", 7)]
        ),
        Example("Bern [x] (y) 4", "order", [Slot("town", 0, 4, "from"), Slot("town", 0, 4, "to")]),
        marked("when do you open", "faq/hours"),
        Example("moo", slots=[], out_of_scope=True),
    ]
    assert [row.metadata for row in contents.rows[2:5]] == [
        {"intent": TEAM, "example": {"checked": True}},
        *[{"intent": TEAM}] * 2,
    ]
    assert contents.lexicon == Lexicon(
        {"a couple": "2", "teas": "7", "a pair": "2"},
        {"town": ["Bern", "Biel (Bienne)"]},
        {"code": [r"\d{3}"]},
        {"utter_faq/hours": [{"text": "9", "buttons": [{"title": "no", "payload": "/deny"}]}]},
    )
    assert contents.warnings()[0].endswith(f"(2): {path}, line 9; {path}, line 10.")

    losses = " ".join(convert(path).dropped)
    assert all(kind in losses for kind in ("synonyms", "lookup", "regular", "responses", "'stories'"))
    path.write_text(convert(path, "rasa").text, encoding="utf-8")
    again = read_path(path)
    assert [row.to_json() for row in again.rows] == [row.to_json() for row in contents.rows]
    assert again.lexicon == contents.lexicon


def test_the_legacy_json_is_read(tmp_path):
    entity = {"start": 3, "end": 5, "entity": "town", "value": "Bern", "role": "to"}
    data = {
        "common_examples": [{"text": "to BE", "intent": "go", "entities": [entity]}, {"text": "[a](b)"}],
        "entity_synonyms": [{"value": "Basel", "synonyms": ["BS"]}],
        "regex_features": [{"name": "code", "pattern": "x+"}],
        "lookup_tables": [{"name": "town", "elements": ["Chur"]}],
    }
    (tmp_path / "nlu.json").write_text(json.dumps({"rasa_nlu_data": data}))
    contents = read_path(tmp_path)
    assert contents.rows == [
        Example("to BE", "go", [Slot("town", 3, 5, "to", None, "Bern")]),
        Example("[a](b)", slots=[]),
    ]
    assert contents.lexicon == Lexicon({"BE": "Bern", "BS": "Basel"}, {"town": ["Chur"]}, {"code": ["x+"]})


def test_a_project_gives_its_data_alone_and_says_what_is_not_replaced(tmp_path):
    for name in ("data/b.yml", "data/.hidden/a.yaml", "data/tests/c.yml", "data/d.YML", "tests/e.yml"):
        write(tmp_path / name, block("intent", "a", [name, "repeat"]))
    (tmp_path / "data" / "circle").symlink_to(tmp_path / "data")
    for name, text in {
        "data/stories.yml": "stories:\n- story: s\n  steps:\n  - user: not an example\n",
        "data/future.yml": 'version: "4.0"\nnlu:\n' + block("intent", "b", ["later"]),
        "data/other.json": "{}",
        "data/more.csv": "text,intent\nhi,greet\n",
        "domain.yml": "responses:\n  utter_a:\n  - text: A\n",
        "endpoints.yml": "nlu:\n  url: elsewhere\n",
        "config.yml": "language: de\npipeline:\n- name: DIETClassifier\n- name: DucklingEntityExtractor\n"
        "- name: our.Speller\npolicies:\n- name: RulePolicy\n",
    }.items():
        (tmp_path / name).write_text(text)
    gathered = gather(tmp_path)
    texts = ["data/.hidden/a.yaml", "repeat", "data/b.yml", "data/tests/c.yml"]
    assert gathered.examples == [(tmp_path.name, Example(text, "a")) for text in texts]
    assert read_examples(tmp_path / "data") == [row for _, row in gathered.examples]
    assert list(gathered.lexicons[tmp_path.name].responses) == ["utter_a"]
    said = " ".join(gathered.warnings)
    assert all(
        part in said for part in ("DucklingEntityExtractor, our.Speller", "RulePolicy", "'de'", "future.yml")
    )
    assert ("more.csv" in said, "DIET" in said) == (True, False)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("- intnet: a\n", "line 2: a block needs one of"),
        ("- intent: a\n  examples: '- x'\n  intent: b\n", "line 4: 'intent' is given twice"),
        ("- intent: a\n  examples:\n  - [Oslo](city) please\n", "line 4: not valid YAML"),
        (block("intent", "a", ["fine", "[Oslo]{'entity': 'city'}"]), "line 5: The mark"),
        (block("regex", "a", ["(unclosed"]), "line 4: '.unclosed' is not a valid regular expression"),
    ],
)
def test_a_mistake_names_its_line(tmp_path, text, message):
    with pytest.raises(DataError, match=message):
        read_examples(write(tmp_path / "nlu.yml", text))


@pytest.fixture(scope="module")
def trains(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rasa")
    routes = [
        form.format(a=mark(a, "town", role="from"), b=mark(b, "town", role="to"))
        for a, b in zip(TOWNS, TOWNS[3:] + TOWNS[:3], strict=True)
        for form in ("a train from {a} to {b}", "I am going to {b} from {a}")
    ]
    fares = [
        f"{mark(a, 'count', group='1')} adults and {mark(b, 'count', group='2')} children"
        for a, b in [("two", "three"), ("four", "two"), ("three", "five"), ("five", "four"), ("six", "two")]
    ]
    path = write(
        folder / "trains.yml",
        block("intent", "travel", routes + fares),
        block(
            "intent",
            "faq/ticket",
            ["where is ticket [TK-1234](ticket)", "find my ticket", "where is my ticket"],
        ),
        block("synonym", "Geneva", ["Genève"]),
        block("lookup", "town", ["the end of the line", "line"]),
        block("regex", "ticket", [r"\b\d\d/[a-z]+ \d\b"]),
        block("regex", "greeting", ["where"]),
        "responses:\n  utter_faq/ticket:\n  - text: In the app.\n",
    )
    lesson = Bot(folder / "bot").learn(path)
    assert "find nothing until an example marks their slot: 'greeting'" in lesson.warnings[-1]
    Bot(folder / "bot").learn(CARDS, skill="cards")
    return Bot.open(folder / "bot")


@pytest.fixture
def bot(trains, tmp_path):
    return Bot.open(shutil.copytree(trains.path, tmp_path / "bot"))


def found(bot, text):
    return [(slot.name, slot.value, slot.role or slot.group) for slot in bot.parse(text).slots]


def test_roles_groups_and_synonyms_outlast_another_lesson(trains, cli):
    (row,) = cli("parse", trains.path, "a train from Zug to GENE\u0300VE", "--json").rows
    assert row["slots"] == [
        {"name": "town", "value": "Zug", "start": 13, "end": 16, "role": "from"},
        {"name": "town", "value": "Geneva", "start": 20, "end": 27, "role": "to"},
    ]
    assert [(slot.synonym, 0.5 < slot.confidence <= 1) for slot in trains.parse(row["text"]).slots] == [
        (False, True),
        (True, True),
    ]
    assert found(trains, "three adults and six children") == [("count", "three", "1"), ("count", "six", "2")]
    assert trains.skills()[0].slots == ("town", "count", "ticket")


def test_a_language_model_learns_roles_too(tmp_path, tiny_gpt):
    rows = [
        Example(f"fly to {city}", "fly", [Slot("city", 7, 11, "to")]) for city in ("Oslo", "Rome", "Lima")
    ]
    bot = Bot(tmp_path / "bot")
    bot.learn(rows, method="finetune", model=tiny_gpt, settings={"learning_rate": 0.006, "epochs": 100})
    bot.rename("city", "town")
    assert found(bot, "fly to Rome") == [("town", "Rome", "to")]


def test_tables_and_patterns_find_what_no_example_showed(trains):
    assert found(trains, "a train from Bern to The End of the Line")[1][:2] == ("town", "The End of the Line")
    assert found(trains, "where is my ticket 12/AB 7") == [("ticket", "12/AB 7", None)]
    assert found(trains, "where is my ticket online") == []


def test_a_refused_utterance_keeps_its_slots_apart(bot):
    bot.configure({"refusal": 1})
    parse = bot.parse("I need a train from Bern to Genève")
    assert (parse.intent, parse.slots, parse.to_json()["slots"]) == (None, (), [])
    assert [slot.value for slot in parse.refused_slots] == ["Bern", "Geneva"]


def test_a_lesson_may_be_a_table_alone(bot, tmp_path):
    path = write(
        tmp_path / "more.yml", block("lookup", "ticket", ["my"]), block("synonym", "Berne", ["Bern"])
    )
    assert bot.learn(path, skill="trains").skills == {"trains": 0}
    assert found(Bot.open(bot.path), "find my ticket") == [("ticket", "my", None)]
    assert [value for _, value, _ in found(bot, "a train from Bern to Genève")] == ["Berne", "Geneva"]
    with pytest.raises(DataError, match="no examples to replace"):
        bot.learn(path, skill="trains", replace=True)


def test_a_lexicon_follows_its_names_and_goes_with_its_skill(bot):
    for old, new in (("town", "stop"), ("trains", "rail"), ("faq/ticket", "faq/pass")):
        bot.rename(old, new)
    bot = Bot.open(bot.path)
    assert found(bot, "a train from Bern to Genève") == [("stop", "Bern", "from"), ("stop", "Geneva", "to")]
    assert found(bot, "a train from Bern to the end of the line")[1][:2] == ("stop", "the end of the line")
    assert bot.responses() == {"utter_faq/pass": [{"text": "In the app."}]}
    bot.forget(slot="stop")
    assert found(bot, "a train from Bern to the end of the line") == []
    bot.forget(skill="rail")
    assert bot.responses() == {}


def test_a_pattern_that_runs_away_on_one_message_is_skipped(bot, tmp_path, caplog):
    bot.learn(write(tmp_path / "slow.yml", block("regex", "ticket", [r"^where.*?(=|==)+$"])), skill="trains")
    assert bot.parse("where is my ticket " + "=" * 60 + "!", skill="trains").text.endswith("!")
    assert "took too long" in caplog.text
