"""feature-replay on its real encoder, whose geometry refusal depends on."""

import shutil
import subprocess
import sys
from itertools import islice

import pytest

from everlearn import Bot, CheckFailedError, Example, UsageError
from everlearn.demo import FOLDER, SKILLS
from tests.toys import contents, marked, read_examples, write_jsonl

TESTS = [FOLDER / f"{skill}.test.jsonl" for skill in SKILLS]
LOANS = [
    Example(text, "loan")
    for text in (
        "I need a loan",
        "can I borrow money",
        "apply for a mortgage",
        "what are your loan rates",
        "lend me cash",
    )
]
STOLEN = [
    Example(row.text, "theft") for row in read_examples(FOLDER / "banking.jsonl") if row.intent == "lost_card"
]


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    bot = Bot(tmp_path_factory.mktemp("default") / "bot")
    for skill in SKILLS:
        bot.learn(FOLDER / f"{skill}.jsonl")
    return Bot.open(bot.path)


@pytest.fixture
def bot(taught, tmp_path):
    return Bot.open(shutil.copytree(taught.path, tmp_path / "bot"))


def slots(parse):
    return [(slot.name, slot.value) for slot in parse.slots]


def guessed(bot, text):
    return [guess.intent for guess in bot.parse(text).ranking]


def test_three_skills_are_kept_with_no_skill_given(taught):
    evaluation = taught.evaluate(TESTS)
    assert evaluation.accuracy >= 90
    assert evaluation.slot_f1 >= 80


def test_offsets_count_code_points_of_the_text_as_given(taught):
    parse = taught.parse("🎉🎉 any flights to Zu\u0308rich?")
    assert (parse.skill, parse.intent) == ("travel", "book_flight")
    assert parse.to_json()["slots"] == [{"name": "city", "value": "Zu\u0308rich", "start": 18, "end": 25}]


@pytest.mark.parametrize("text", ["xqzv plkw rrt", "j", "%%%%", "\u200b", "who painted the Mona Lisa"])
def test_what_is_out_of_scope_is_refused_with_its_guesses_kept(taught, text):
    parse = taught.parse(text)
    assert (parse.skill, parse.intent, parse.slots) == (None, None, ())
    assert len(parse.ranking) == 10
    assert parse.ranking[0].confidence < 0.5


def test_refusal_is_a_lasting_setting(bot):
    bot.configure({"refusal": 0})
    bot.learn(LOANS, skill="banking")
    assert Bot.open(bot.path).parse("who painted the Mona Lisa").intent is not None
    bot.configure({"refusal": 1})
    assert bot.parse("find me a flight").intent is None
    with pytest.raises(UsageError, match="refusal"):
        bot.configure({"epochs": 2})


def test_taught_refusals_generalise(bot):
    probe = "book me a train ticket to Paris"
    assert bot.parse(probe).intent == "book_flight"
    texts = [
        "book a train to Rome",
        "I need a train ticket",
        "get me a train to Berlin",
        "train tickets to Oslo",
    ]
    bot.learn([Example(text, out_of_scope=True) for text in texts])
    assert bot.parse(probe).intent is bot.parse(probe, skill="travel").intent is None
    assert bot.parse("book me a plane ticket to Paris").intent == "book_flight"


def test_a_new_intent_joins_a_skill_and_is_reported_harmless(bot):
    estimates = bot.learn(LOANS, skill="banking").estimates
    assert bot.parse("I'd like to take out a loan").intent == "loan"
    assert bot.evaluate(TESTS).accuracy >= 90
    assert (len(estimates.effects), estimates.collisions) == (15, [])


def test_the_report_names_a_collision_and_its_victim(bot):
    estimates = bot.learn(STOLEN, skill="security").estimates
    assert [(c.intent, c.other_intent) for c in estimates.collisions] == [("theft", "lost_card")]
    assert (estimates.effects[0].intent, estimates.effects[0].lost_to_intent) == ("lost_card", "theft")


def test_the_report_shows_labels_that_cannot_be_learned(tmp_path):
    rows = [row for skill in SKILLS for row in read_examples(FOLDER / f"{skill}.jsonl")]
    shuffled = [Example(row.text, f"intent {number % 10}") for number, row in enumerate(rows)]
    assert Bot(tmp_path / "a").learn(shuffled).estimates.accuracy < 40
    sound = Bot(tmp_path / "b").learn(rows).estimates
    assert sound.accuracy > 70
    assert sound.slot_f1 > 60


def test_a_correction_overrides_what_was_taught(bot):
    lesson = bot.learn([Example("Am I overdrawn", "dispute_charge")])
    assert "'Am I overdrawn' was 'check_balance' and is now 'dispute_charge'" in lesson.warnings[0]
    assert bot.parse("am I overdrawn").intent == "dispute_charge"
    bot.learn([Example("am I overdrawn", "check_balance")])
    assert bot.parse("am I overdrawn").intent == "check_balance"


def test_a_correction_stores_one_intent_and_outlives_later_changes(bot):
    def files():
        return set(bot.history()[-1].parts["understanding"].files.values())

    def chance(bot):
        parse = bot.parse("please show me where my pennies went")
        return sum(guess.confidence for guess in parse.ranking if guess.intent == "dispute_charge")

    before, was = files(), chance(bot)
    lesson = bot.learn([Example("show me where my pennies went", "dispute_charge")])
    assert len(files() - before) == 1
    assert len(lesson.estimates.effects) == sum(len(skill.intents) for skill in bot.skills())
    assert was < 0.5 < (now := chance(bot))
    assert chance(Bot.open(bot.path)) == now
    assert bot.evaluate(TESTS).accuracy >= 90

    bot.rename("home", "house")
    assert chance(Bot.open(bot.path)) == now
    bot.forget(intent="book_hotel")
    bot.learn(LOANS, skill="banking")
    assert chance(Bot.open(bot.path)) > 0.5


def test_a_stream_of_texts_is_read_only_a_little_ahead(taught):
    texts = iter(["lights on", "", "freeze my card"] * 2000)
    first = list(islice(taught.parse_stream(texts), 4))
    assert [parse.text for parse in first] == ["lights on", "", "freeze my card", "lights on"]
    assert len(list(texts)) > 5000


def test_teaching_a_file_again_changes_nothing(bot):
    answers = bot.parse_many(["change my card", "fly to Bergen"])
    bot.learn(FOLDER / "travel.jsonl")
    assert bot.parse_many(["change my card", "fly to Bergen"]) == answers


def test_versions_share_the_intents_that_did_not_change(bot):
    bot.learn(LOANS, skill="banking")
    before, after = (version.object_names() for version in bot.history()[-2:])
    assert len(after - before) == 3  # The labels, the network and the new intent.


def test_intents_of_one_name_pool_their_confidence(bot):
    bot.learn([Example(row.text + " now", "lost_card") for row in STOLEN], skill="security")
    parse = bot.parse("my card got stolen")
    assert [guess.intent for guess in parse.ranking].count("lost_card") == 1
    assert parse.confidence > 0.8
    with pytest.raises(UsageError, match="--skill"):
        bot.forget(intent="lost_card")


def test_a_new_slot_joins_a_skill_though_the_old_ones_are_unmarked(bot):
    airlines = ["Lufthansa", "Ryanair", "Qantas", "Air France", "Delta", "Emirates"]
    cities = ["Paris", "Oslo", "Rome", "Lima", "Cairo", "Tokyo"]
    bot.learn(
        [
            marked(f"fly to {c} with [{a}](airline)", "book_flight")
            for a, c in zip(airlines, cities, strict=True)
        ]
    )
    assert slots(bot.parse("fly to Madrid with Iberia")) == [("city", "Madrid"), ("airline", "Iberia")]
    assert bot.evaluate(FOLDER / "travel.test.jsonl").slot_f1 >= 80


def test_a_slot_can_be_corrected(bot):
    text = "book a hotel in Paris"
    assert slots(bot.parse(text)) == [("city", "Paris")]
    bot.learn([Example(text, "book_hotel", slots=[])])
    assert slots(bot.parse(text)) == []
    assert slots(bot.parse("book a flight to Lisbon")) == [("city", "Lisbon")]


def test_a_skill_of_slots_alone_is_found_beside_intents(bot):
    toppings = ["basil", "olives", "feta", "ham", "goat cheese", "onions", "red peppers", "tuna"]
    pairs = zip(toppings, toppings[1:] + toppings[:1], toppings[3:] + toppings[:3], strict=True)
    rows = [marked(f"add [{a}](topping) [{b}](topping) and [{c}](topping)") for a, b, c in pairs]
    bot.learn(rows + [marked(f"add [{topping}](topping)") for topping in toppings[:4]], skill="pizza")
    parse = bot.parse("add basil olives and feta")
    assert (parse.skill, parse.intent) == ("pizza", None)
    assert [slot.value for slot in parse.slots] == ["basil", "olives", "feta"]
    assert slots(bot.parse("add goat cheese")) == [("topping", "goat cheese")]
    assert bot.parse("block my card").intent == "lost_card"
    bot.learn(LOANS, skill="pizza")
    bot.rename("pizza", "food")
    assert (bot.parse("add tuna").skill, slots(bot.parse("add tuna"))) == ("food", [("topping", "tuna")])


def test_what_is_forgotten_is_never_predicted(bot):
    bot.forget(intent="lost_card")
    bot.forget(slot="city")
    bot.forget(skill="home")
    for _ in range(2):
        reopened = Bot.open(bot.path)
        assert "lost_card" not in guessed(reopened, "I lost my card")
        assert "lights" not in guessed(reopened, "turn on the lights")
        assert slots(reopened.parse("fly me to Berlin on Friday")) == [("day", "Friday")]
        bot.learn([marked("fly on [Sunday](day) please", "book_flight")])
    bot.learn(FOLDER / "travel.jsonl")
    assert ("city", "Berlin") in slots(bot.parse("fly me to Berlin on Friday"))


def test_a_bot_that_forgot_everything_refuses_and_can_learn_again(bot):
    for skill in SKILLS:
        bot.forget(skill=skill)
    assert (bot.skills(), bot.parse("block my card").ranking) == ([], ())
    bot.learn(LOANS)
    assert bot.parse("I want a loan").intent == "loan"


def test_replace_drops_what_the_lesson_lacks(bot):
    bot.learn(LOANS, skill="banking", replace=True)
    assert "lost_card" not in guessed(bot, "I lost my card")
    assert bot.parse("I want a loan").intent == "loan"
    assert bot.evaluate(TESTS[1:]).accuracy >= 90


def test_rename_changes_names_and_nothing_else(cli, bot):
    before = bot.parse("fly to Bergen")
    for old, new in (("travel", "trips"), ("book_flight", "../Fly"), ("city", "place")):
        assert cli("rename", bot.path, old, new, "--json").rows[0]["new"] == new
    after = Bot.open(bot.path).parse("fly to Bergen")
    assert (after.skill, after.intent, slots(after)) == ("trips", "../Fly", [("place", "Bergen")])
    assert after.confidence == before.confidence
    assert "exists already" in cli("rename", bot.path, "book_hotel", "../Fly").err
    assert "Unknown intent 'nope'" in cli("forget", bot.path, "--intent", "nope").err
    assert "rename slot city in trips to place" in cli("history", bot.path).out


def test_a_check_stops_a_harmful_lesson_though_new_intents_gain(cli, bot, tmp_path):
    files, check = contents(bot.path), [*TESTS, *LOANS, *STOLEN]
    with pytest.raises(CheckFailedError) as failure:
        bot.learn(STOLEN + LOANS, skill="banking", check=check)
    verdict = failure.value.lesson.check
    assert verdict.after["accuracy"] > verdict.before["accuracy"]
    assert "theft" not in guessed(bot, "my card has been stolen")

    lesson = write_jsonl(tmp_path / "stolen.jsonl", STOLEN)
    outcome = cli("learn", bot.path, lesson, "--skill", "banking", "--check", TESTS[0])
    assert (outcome.status, contents(bot.path)) == (1, files)
    assert outcome.out.startswith("Not committed")
    assert (
        cli("learn", bot.path, lesson, "--skill", "banking", "--check", TESTS[0], "--max-loss", 50).status
        == 0
    )


def test_an_answer_is_exactly_the_same_alone_and_in_a_batch(taught):
    texts = [row.text for path in TESTS for row in read_examples(path)]
    assert taught.parse_many(texts) == list(map(taught.parse, texts))


def test_fresh_processes_make_the_same_bot_without_pytorch(tmp_path):
    for name in "ab":
        command = [sys.executable, "-X", "importtime", "-m", "everlearn"]
        for arguments in (
            ["learn", tmp_path / name, FOLDER / "home.jsonl"],
            ["parse", tmp_path / name, "hi"],
        ):
            imports = subprocess.run(command + arguments, capture_output=True, text=True, check=True).stderr
            assert "torch" not in {line.split()[-1] for line in imports.splitlines()}
    assert contents(tmp_path / "a" / "objects") == contents(tmp_path / "b" / "objects")


def test_no_text_is_stored(taught):
    assert not any(b"overdrawn" in content for content in contents(taught.path).values())


def test_a_multilingual_encoder_crosses_languages(tmp_path):
    bot = Bot(tmp_path / "bot")
    bot.learn(FOLDER / "banking.jsonl", model="sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2")
    routes = [("北京", "广州"), ("上海", "深圳"), ("成都", "北京"), ("杭州", "上海"), ("西安", "南京")]
    bot.learn([marked(f"我想订从[{a}](city)到[{b}](city)的票", "订票") for a, b in routes], skill="火车")
    assert bot.parse("Ich habe meine Karte verloren").intent == "lost_card"
    parse = bot.parse("我想订明天从北京到上海的票")
    assert (parse.intent, [(slot.start, slot.end) for slot in parse.slots]) == ("订票", [(6, 8), (9, 11)])


def test_the_demo_shows_that_the_first_skill_survives(cli):
    lessons = cli("demo", "--json").rows
    assert [lesson["skill"] for lesson in lessons] == [*SKILLS, "dining"]
    assert lessons[-1]["accuracy"]["banking"] >= 85
