import json
import random
import shutil

import pytest

from benchmarks.scripted import DOMAINS
from everlearn import Bot, BotError, CheckFailedError, DataError, Dialogue, Example, Table, Turn, UsageError
from everlearn.demo import FOLDER

FALLBACK = "Sorry, I have nothing on that."
PLACES = [
    {"name": "Chez Noël", "food": "Greek", "area": "east", "phone": "555 0101", "address": "1 Elm Way"},
    {
        "name": "O'Malley & Co.",
        "food": "Thai",
        "area": "north",
        "phone": "(555) 0102",
        "address": "2 Oak Way",
    },
    {"name": "北京饭店", "food": "Szechuan", "area": "old town", "phone": 5550103, "address": None},
]
PLACES = [row | {"parking": number % 2 == 0} for number, row in enumerate(PLACES)]


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    bot = Bot(tmp_path_factory.mktemp("experts") / "bot")
    bot.learn(FOLDER / "dining.jsonl")
    for skill in ("shop", "rail"):
        bot.learn(DOMAINS[skill].lesson(40), skill=skill)
    return Bot.open(bot.path)


@pytest.fixture
def copy(taught, tmp_path):
    return Bot.open(shutil.copytree(taught.path, tmp_path / "bot"))


def chat(bot, *texts, kb=PLACES, skill=None):
    turns = []
    for text in texts:
        turns.append(Turn(text, bot.reply(Dialogue([*turns, Turn(text)], kb), skill=skill).reply))
    return turns[-1].system


@pytest.mark.parametrize("skill", ["shop", "rail"])
def test_unseen_rows_get_the_right_reply_from_the_right_skill(taught, skill):
    draw, domain = random.Random(1), DOMAINS[skill]
    for _ in range(15):
        dialogue, right = domain.dialogue(domain.table(8, draw), draw)
        for reply, replies in zip(taught.reply_many(dialogue.questions()), right, strict=True):
            assert reply.reply in replies
            assert reply.skill == skill


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["phone for CHEZ NOEL please"], "You can call Chez Noël on 555 0101."),
        (["how do i call o'malley and co"], "You can call O'Malley & Co. on (555) 0102."),
        (["What's the number of 北京饭店?"], "You can call 北京饭店 on 5550103."),
        (["any thai place in the north?", "Where is it?"], "It is at 2 Oak Way."),
        (["any thai place in the north?", "Is there parking?"], "No, O'Malley & Co. has no parking."),
        (["any greek place in the east?", "Is there parking?"], "Yes, Chez Noël has parking."),
        (["any Szechuan place in the old town?", "phone?"], "You can call 北京饭店 on 5550103."),
        (["phone for Chez Noël please", "and O'Malley & Co.?", "Where is it?"], "It is at 2 Oak Way."),
        (
            ["any greek place in the east?", "A table at 6:45 for 12, please"],
            "Done: Chez Noël, for 12 at 6:45.",
        ),
        (["any Thai place in the east?"], "Sorry, there is no Thai place in the east."),
        (["any Mexican place in the north?"], "Sorry, there is no Mexican place in the north."),
        (["any Korean place in the north?"], "Sorry, there is no Korean place in the north."),
        (["any Szechuan place in the old town?", "What's the address?"], FALLBACK),
        (["phone for Pizza Palace please"], FALLBACK),
    ],
)
def test_facts_come_from_the_right_row_as_the_table_spells_them_or_not_at_all(taught, texts, expected):
    assert chat(taught, *texts) == expected


def test_a_row_is_found_among_ten_thousand(taught):
    rows = DOMAINS["shop"].table(10_000, random.Random(2))
    table, last = Table(rows), rows[-1]
    assert (
        chat(taught, f"price of {last['model']}", kb=table)
        == f"The {last['model']} costs ${last['price']:g}."
    )
    cheapest = min(row["price"] for row in rows if row["kind"] == "desk lamp")
    assert chat(taught, "I want the cheapest desk lamp", kb=table).endswith(f"at ${cheapest:g}.")


def test_odd_dialogues_get_a_sensible_reply(taught):
    assert chat(taught, "phone for Chez Noël please", kb=[], skill="dining") == FALLBACK
    assert chat(taught, "Thanks!", kb=[{}, {"name": None}]) == "You're welcome!"
    assert all(chat(taught, text) for text in ("", "xqzv plkw", "%%% \ud800", "phone " * 50_000))
    long = [Turn("hi there", "Hello!")] * 500 + [Turn("phone for Chez Noël please")]
    assert taught.reply(Dialogue(long, PLACES)).reply == "You can call Chez Noël on 555 0101."


@pytest.mark.parametrize(
    ("dialogue", "complaint"),
    [
        ({"kb": PLACES, "turns": []}, "no turn"),
        ({"kb": PLACES}, "Expected a dialogue"),
        ({"turns": [{"system": "Hello"}]}, '"user"'),
        ({"turns": [{"user": 7}]}, '"user"'),
        ({"turns": [{"user": "Hi", "system": "Hello"}]}, "reply already"),
        ({"kb": {"name": "A"}, "turns": [{"user": "Hi"}]}, "list of rows"),
        ({"kb": [{"tags": ["a", "b"]}], "turns": [{"user": "Hi"}]}, "Row 1.*'tags'"),
        ({"facts": [["alone"]], "turns": [{"user": "Hi"}]}, "two tokens"),
    ],
)
def test_bad_dialogues_get_a_clear_error(taught, dialogue, complaint):
    with pytest.raises(DataError, match=complaint):
        taught.reply(dialogue)


def test_a_later_lesson_adds_a_column_and_keeps_the_old_replies(copy):
    def opening(number):
        rows = [{"name": f"Diner {n}x{number}", "closes": f"{n + 7}:{number + 10}"} for n in range(3)]
        row = rows[number % 3]
        return Dialogue([Turn(f"When does {row['name']} close?", f"It closes at {row['closes']}.")], rows)

    copy.learn([opening(number) for number in range(5)], skill="dining")

    table = [row | {"closes": f"2{number}:00"} for number, row in enumerate(PLACES)]
    bot = Bot.open(copy.path)
    assert chat(bot, "when does O'Malley & Co. close", kb=table) == "It closes at 21:00."
    assert chat(bot, "any greek place in the east?", "Where is it?", kb=table) == "It is at 1 Elm Way."


def test_a_turn_taught_again_replaces_itself(tmp_path):
    bot = Bot(tmp_path / "bot")
    hours, bye = Turn("When are you open?", "From 9 to 5."), Dialogue([Turn("Bye", "Goodbye!")])
    for _ in range(3):
        bot.learn([Dialogue([hours]), bye])
    assert chat(bot, "what are your opening hours", kb=[]) == "From 9 to 5."
    bot.learn(Dialogue([Turn(hours.user, "From 8 to 6.")]))
    assert [chat(bot, text, kb=[]) for text in (hours.user, "bye")] == ["From 8 to 6.", "Goodbye!"]


def test_a_fact_of_one_dialogue_is_never_told_of_another(tmp_path):
    rows = [
        {"name": f"Casa {name}", "phone": f"555 000{n}"} for n, name in enumerate(["Lupe", "Nova", "Rio"])
    ]
    bot = Bot(tmp_path / "bot")
    lesson = [
        Dialogue([Turn(f"Book {row['name']}", f"Booked. Your code is X{n}7.")], rows)
        for n, row in enumerate(rows)
    ]
    lesson.append(Dialogue([Turn("Is Casa Lupe any good?", "Everyone loves Lupe.")], rows))
    bot.learn(lesson)
    assert chat(bot, "Book Casa Nova", kb=rows) == FALLBACK
    assert chat(bot, "Is Casa Rio any good?", kb=rows) == "Everyone loves Casa Rio."
    assert chat(bot, "is nova any good?", kb=rows) == "Everyone loves Casa Nova."


def test_it_stores_none_of_the_users_words(taught):
    stored = b"".join(path.read_bytes() for path in taught.path.rglob("*") if path.is_file())
    assert b"You can call " in stored
    assert not any(words in stored for words in (b"Somewhere", b"somewhere", b"cheapest", b"hungry"))


def test_dialogues_and_intents_share_a_bot_and_a_skill(copy):
    copy.learn([Example("book a table", "book"), Example("show me the menu", "menu")], skill="dining")
    copy.rename("dining", "food")
    assert copy.parse("book a table").skill == "food"
    copy.forget(intent="book")
    copy.forget(intent="menu")
    copy.forget(skill="rail")
    copy.configure({"fallback": "No idea."})

    bot = Bot.open(copy.path)
    assert sorted((skill.name, skill.intents, skill.dialogue) for skill in bot.skills()) == [
        ("food", (), True),
        ("shop", (), True),
    ]
    assert bot.reply({"kb": PLACES, "turns": [{"user": "phone for Pizza Palace please"}]}).to_json() == {
        "reply": "No idea.",
        "skill": "food",
    }
    assert bot.reply(next(DOMAINS["rail"].lesson(1)[0].questions())).skill != "rail"


def test_lessons_that_cannot_work_say_why(copy, tmp_path):
    hello = Dialogue([Turn("Hi", "Hello")])
    with pytest.raises(DataError, match="two lessons"):
        copy.learn([hello, Example("hi", "greet")])
    with pytest.raises(DataError, match='"system" reply'):
        copy.learn(Dialogue([Turn("Hi")]))
    with pytest.raises(UsageError, match="pcll learns from examples"):
        copy.learn(hello, method="pcll")
    with pytest.raises(UsageError, match="learns by experts"):
        copy.learn(hello, method="tcdr")
    with pytest.raises(BotError, match="no intents"):
        copy.parse("hi")
    with pytest.raises(BotError, match="no dialogues"):
        Bot.open(tmp_path / "empty", create=True).reply(Dialogue([Turn("Hi")]))


def test_the_check_stops_a_lesson_that_loses_facts(copy):
    with pytest.raises(CheckFailedError) as failure:
        copy.learn(
            Dialogue([Turn("Hi", "Hello")]), skill="dining", replace=True, check=FOLDER / "dining.test.jsonl"
        )
    assert failure.value.lesson.check.before["entity_f1"] > 85
    assert Bot.open(copy.path).version == 3


def test_the_commands(taught, cli, tmp_path, monkeypatch):
    question = {"kb": PLACES, "turns": [{"user": "phone for Chez Noël please"}]}
    (tmp_path / "ask.jsonl").write_text(f"{json.dumps(question)}\n" * 2)
    answer = {"reply": "You can call Chez Noël on 555 0101.", "skill": "dining"}
    assert cli("reply", taught.path, tmp_path / "ask.jsonl", "--json").rows == [answer] * 2

    (scores,) = cli("evaluate", taught.path, FOLDER / "dining.test.jsonl", "--json").rows
    assert scores["turns"] > 20
    assert min(scores["bleu"], scores["entity_f1"], scores["entity_f1_micro"]) > 70

    (tmp_path / "typed").write_text("phone for el faro please\nWhere is it?\n\nThanks!\n")
    with (tmp_path / "typed").open() as typed:
        monkeypatch.setattr("sys.stdin", typed)
        said = cli("chat", taught.path, "--kb", FOLDER / "dining.csv").out.splitlines()
    assert said == ["You can call El Faro on 555 0133.", "It is at 17 Quay Side.", "You're welcome!"]


def test_skills_with_no_table_are_told_apart_by_their_words(tmp_path):
    lessons = {
        "hours": {"When do you open?": "At nine.", "Are you open on Sunday?": "Only on weekdays."},
        "paying": {"Do you take Visa?": "Gladly.", "Do you take Bitcoin?": "Never."},
        "errors": {"I see error 404": "Check the link.", "I see error 500": "Try again later."},
        "returns": {"Can I return this?": "Within a month.", "How do I get a refund?": "Bring the receipt."},
    }
    bot = Bot(tmp_path / "bot")
    for skill, pairs in lessons.items():
        bot.learn([Dialogue([Turn(*pair)]) for pair in pairs.items()], skill=skill)
    assert chat(bot, "open this sunday?", kb=[]) == "Only on weekdays."
    assert [chat(bot, f"do you take {way}", kb=[]) for way in ("Visa", "Bitcoin")] == ["Gladly.", "Never."]
    assert chat(bot, "error 500!", kb=[]) == "Try again later."
    assert chat(bot, "I want a refund", kb=[]) == "Bring the receipt."
    assert chat(bot, "When do you open?", "and can I return things?", kb=[]) == "Within a month."


def test_values_that_differ_only_in_a_sign_are_different(taught):
    table = [
        {"model": name, "price": price} for price, name in enumerate(["Aero", "Aero+", "Aero#"], start=11)
    ]
    assert chat(taught, "How much is the aero+?", kb=table) == "The Aero+ costs $12."


def test_whatever_is_left_out_is_reported(taught, tmp_path, caplog):
    chat(taught, "phone " * 1000)
    assert "only the first 2,000 characters" in caplog.text
    lesson = Bot(tmp_path / "bot").learn(DOMAINS["shop"].lesson(4), settings={"turns": 5})
    assert "the oldest 3 go" in lesson.warnings[0]


def test_wording_that_depends_on_a_cell_follows_it(tmp_path):
    answers = {"shipped": "Too late.", "packing": "Yes, if you hurry.", "held": "Certainly."}
    statuses = ["shipped"] * 14 + ["packing"] * 4 + ["held"] * 3
    table = [{"order": f"A{100 + n}", "status": status} for n, status in enumerate(statuses)]
    bot = Bot(tmp_path / "bot")
    bot.learn(
        [Dialogue([Turn(f"Can I cancel {row['order']}?", answers[row["status"]])], table) for row in table]
    )
    unseen = [{"order": f"B{n}7", "status": status} for n, status in enumerate(answers)]
    assert [chat(bot, f"may I cancel {row['order']}", kb=unseen) for row in unseen] == list(answers.values())
