"""Ways in which intent and slot tools have failed their users, each through Python and the command."""

import json
import subprocess
import sys
import unicodedata

import pytest

from everlearn import Bot, Example
from everlearn.demo import FOLDER
from tests.toys import CARDS, marked, write_jsonl

TOPPINGS = ["basil", "olives", "feta", "ham", "goat cheese", "onions", "red peppers", "tuna"]
CITIES = ["Paris", "Rome", "Köln", "Madrid", "São Paulo", "Cairo"]
ROUTES = [("北京", "广州"), ("上海", "深圳"), ("成都", "北京"), ("杭州", "上海"), ("西安", "南京")]
LESSON = [
    *(marked(f"book a table in [{city}](city)", "dine") for city in CITIES),
    *(marked(f"are there flights to [{city}](city)", "fly") for city in CITIES),
    *(
        marked(f"我想订{day}从[{a}](city)到[{b}](city)的票", "train")
        for a, b in ROUTES
        for day in ("", "今天", "后天")
    ),
    *(marked(f"it costs [${price}](price)", "pay") for price in (5, 20, 75, 130)),
    *(marked(f"add [{topping}](topping)", "add") for topping in TOPPINGS[:4]),
    *(
        marked(f"add [{a}](topping) [{b}](topping) and [{c}](topping)", "add")
        for a, b, c in zip(TOPPINGS, TOPPINGS[2:] + TOPPINGS[:2], TOPPINGS[5:] + TOPPINGS[:5], strict=True)
    ),
]


class Python:
    def __init__(self, caplog):
        self._caplog = caplog

    def learn(self, bot, path):
        return " ".join(Bot(bot).learn(path).warnings)

    def parse(self, bot, *texts):
        self._caplog.clear()
        return [parse.to_json() for parse in Bot.open(bot).parse_many(texts)], self._caplog.text


class Command:
    def __init__(self, cli):
        self._cli = cli

    def learn(self, bot, path):
        outcome = self._cli("learn", bot, path)
        assert outcome.status == 0, outcome.err
        return outcome.err

    def parse(self, bot, *texts):
        outcome = self._cli("parse", bot, "--json", *texts)
        return outcome.rows, outcome.err


@pytest.fixture(params=["python", "command"])
def way(request, cli, caplog):
    return Python(caplog) if request.param == "python" else Command(cli)


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    path = tmp_path_factory.mktemp("pitfalls") / "bot"
    Bot(path).learn(LESSON)
    return path


@pytest.mark.parametrize("form", ["NFC", "NFD", "NFKD"])
@pytest.mark.parametrize(
    "expected",
    [
        "🎉🎉 book a table in [Lisbon](city)",
        "👩🏽‍🍳 bóók a table in [Zürich](city)🎉",
        "我想订明天从[北京](city)到[上海](city)的票",
        "any flights to [Oslo](city)?",
        "are there ﬂights to “[Málaga](city)”…",
        "add [basil](topping) [olives](topping) and [feta](topping)",
        "add [goat cheese](topping)",
        "any flights to ✈️[Oslo](city)",
        "it costs [€40](price)!",
    ],
)
def test_offsets_hold_past_emoji_and_punctuation_in_any_script_and_form(way, taught, expected, form):
    example = marked(unicodedata.normalize(form, expected))
    (parse,), _ = way.parse(taught, example.text)
    assert parse["slots"] == [
        slot.to_json() | {"value": slot.value_in(example.text)} for slot in example.slots
    ]


def test_no_break_spaces_are_spaces(way, taught):
    (plain, pasted), _ = way.parse(taught, "any flights to Oslo", "any\xa0flights\xa0to\xa0Oslo")
    assert pasted == plain | {"text": "any\xa0flights\xa0to\xa0Oslo"}


def test_a_blank_message_has_the_usual_shape(way, taught):
    texts = ["", "   ", "\n", "\u00a0\t"]
    empty = {"skill": None, "intent": None, "confidence": 0, "ranking": [], "slots": []}
    assert way.parse(taught, *texts)[0] == [{"text": text, **empty} for text in texts]


def test_gibberish_is_out_of_scope(way, taught):
    parses, _ = way.parse(taught, "xqzv plkw rrt", "j", "%%%%", "asdfghjkl", "?!?!")
    assert [parse["intent"] for parse in parses] == [None] * 5


def test_a_very_long_text_is_cut_and_the_user_told(way, tmp_path):
    text = "please cancel my order " * 2000
    (path := tmp_path / "long.csv").write_text(f"text,intent\n{text}[now](time),cancel\n")
    assert "were cut" in way.learn(tmp_path / "bot", path)
    (parse,), warnings = way.parse(tmp_path / "bot", text)
    assert (parse["text"], parse["intent"], "were cut" in warnings) == (text, "cancel", True)


def test_one_example_of_one_intent_is_a_working_bot(way, tmp_path):
    known = {"I like turtles": None}
    for text, intent, probe in [
        ("when do you open", "opening_hours", "when are you open"),
        ("where is the shop", "address", "where's your shop"),
    ]:
        assert "Thin data" in way.learn(
            tmp_path / "bot", write_jsonl(tmp_path / "a.jsonl", [Example(text, intent)])
        )
        known[probe] = intent
        assert [parse["intent"] for parse in way.parse(tmp_path / "bot", *known)[0]] == list(known.values())


def test_words_that_yaml_retypes_stay_as_written(way, tmp_path):
    meanings = {"on": "yes", "null": "no", "1.10": "404", "0x1F": "007"}
    forms = ["|\n    - {}", "\n  - text: {}", "\n  - {}", "[{}]"]
    pairs = zip(meanings.items(), forms, strict=True)
    blocks = (f"- intent: {intent}\n  examples: {form.format(text)}\n" for (text, intent), form in pairs)
    (path := tmp_path / "nlu.yml").write_text("nlu:\n" + "".join(blocks))
    way.learn(tmp_path / "bot", path)
    assert {parse["text"]: parse["intent"] for parse in way.parse(tmp_path / "bot", *meanings)[0]} == meanings


def test_one_utterance_under_two_intents_gets_a_warning(way, tmp_path):
    (path := tmp_path / "plans.csv").write_text("text,intent\nstop my plan,cancel\nStop my plan ,pause\n")
    assert "'stop my plan' is 'cancel' and 'pause'" in way.learn(tmp_path / "bot", path)


def test_training_in_two_fresh_processes_gives_the_same_scores(tmp_path):
    lesson, text = str(FOLDER / "banking.jsonl"), "change my card"
    script = "import sys, everlearn; everlearn.Bot(sys.argv[1]).learn(sys.argv[2], seed=7)"
    for start in (
        ["-c", script, tmp_path / "a", lesson],
        ["-m", "everlearn", "learn", tmp_path / "b", lesson, "--seed=7"],
    ):
        subprocess.run([sys.executable, *start], check=True, capture_output=True)
    first, second = (json.dumps(Bot.open(tmp_path / name).parse(text).to_json()) for name in "ab")
    assert first == second


def test_a_name_is_the_same_in_any_unicode_form(tmp_path):
    bot, composed, apart = Bot(tmp_path / "bot"), "gelé", "gele\u0301"
    bot.learn([Example(row.text, apart) for row in CARDS[:5]], skill=apart + "s")
    assert bot.learn([Example("lock it", composed)]).skills == {apart + "s": 1}
    assert bot.evaluate([Example("lock it", composed)], skill=composed + "s").accuracy == 100
    bot.rename(composed, "frozen")
    assert [(skill.name, skill.intents) for skill in bot.skills()] == [(apart + "s", ("frozen",))]
