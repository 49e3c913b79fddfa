import subprocess
import sys

import pytest

from everlearn import Bot, Example, ModelError, UsageError
from tests.toys import CARDS, ONE_STEP, QUICK, TRAVEL, contents, marked, save_causal_model


def test_an_old_skill_survives_a_new_one(two_skills):
    travel, cards = two_skills.evaluate(TRAVEL), two_skills.evaluate(CARDS)
    assert (travel.accuracy, cards.accuracy) == (100, 100)
    assert travel.slot_f1 > 90


def test_fine_tuning_forgets_what_pcll_keeps(tmp_path, tiny_gpt):
    settings = {key: value for key, value in QUICK.items() if key != "gamma"}
    bot = Bot(tmp_path / "bot")
    bot.learn(TRAVEL, skill="travel", method="finetune", model=tiny_gpt, settings=settings)
    before = bot.evaluate(TRAVEL, skill="travel")
    bot.learn(CARDS, skill="cards", settings=settings)
    assert (before.accuracy, before.slot_f1) == (100, 100)
    assert bot.evaluate(TRAVEL, skill="travel").accuracy < 80
    assert bot.understander.decode_freely(["fly to Oslo"], "travel")[0].intent not in (None, "BookFlight")


def test_a_parse_has_the_skill_the_taught_spelling_and_spans(two_skills):
    parse = two_skills.parse("fly to New York").to_json()
    assert (parse["skill"], parse["intent"]) == ("travel", "BookFlight")
    assert parse["slots"] == [{"name": "city", "value": "New York", "start": 7, "end": 15}]
    assert parse["ranking"][0] == {
        "intent": "BookFlight",
        "skill": "travel",
        "confidence": parse["confidence"],
    }


@pytest.mark.parametrize(
    "text", ['a "b": c; d.', "🎉 北京 é", "<|endoftext|>", "\ud800 Oslo", "to Oslo " * 3000]
)
def test_answers_are_valid_for_any_text(two_skills, text):
    parse = two_skills.parse(text, skill="travel")
    assert parse.text == text
    assert parse.intent in ("BookFlight", "book_hotel")
    assert all(slot.name == "city" and slot.value == text[slot.start : slot.end] for slot in parse.slots)


def test_a_cut_text_is_reported(two_skills, caplog):
    two_skills.parse("fly to Oslo " * 500)
    assert "were cut" in caplog.text


def test_an_answer_is_the_same_alone_and_in_a_batch(two_skills):
    texts = ["fly to Lima", "help", "", "a hotel in New York please", "block my pin"]
    for alone, together in zip(map(two_skills.parse, texts), two_skills.parse_many(texts), strict=True):
        assert (alone.intent, alone.slots) == (together.intent, together.slots)
        assert alone.confidence == pytest.approx(together.confidence, abs=2e-4)


def test_punctuation_in_names_and_values_is_only_text(tmp_path, tiny_gpt):
    rows = [
        marked('say ["a; b: c."](odd: name;) now', 'say: "x"; y'),
        marked("go [Oslo](city) [Oslo](City)", "go_on"),
        marked("nothing here", "GoOn"),
    ]
    bot = Bot(tmp_path / "bot")
    settings = QUICK | {"epochs": 200}
    bot.learn(rows, skill='{a} "task"', method="pcll", model=tiny_gpt, settings=settings)
    evaluation = bot.evaluate(rows)
    assert (evaluation.accuracy, evaluation.slot_f1) == (100, 100)
    (free,) = bot.understander.decode_freely([rows[0].text], '{a} "task"')
    assert (free.intent, [name for name, _ in free.pairs]) == ('say: "x"; y', ["odd: name;"])


def test_a_lesson_adds_to_a_skill_and_can_teach_a_refusal(bot):
    lesson = [Example("where is my card", "arrival"), Example("sing a song", out_of_scope=True)] * 2
    bot.learn(lesson, skill="cards", settings={"learning_rate": 0.005, "epochs": 200})
    texts = ["where is my card", "reset my pin", "sing a song"]
    assert [parse.intent for parse in bot.parse_many(texts)] == ["arrival", "pin", None]


def test_samples_are_labelled_examples_of_the_skill(two_skills):
    samples = two_skills.sample("travel", 40)
    assert samples == two_skills.sample("travel", 40)
    assert samples != two_skills.sample("travel", 40, seed=1)
    assert {sample.intent for sample in samples} == {"BookFlight", "book_hotel"}
    assert {slot.name for sample in samples for slot in sample.slots} == {"city"}
    assert all(
        ("hotel" in s.text) == (s.intent == "book_hotel") for s in samples if s.text.startswith("a hotel")
    )


def test_the_command_ends_with_nothing_on_standard_error(two_skills):
    command = [sys.executable, "-m", "everlearn", "parse", two_skills.path, "reset my pin"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "cards/pin" in done.stdout
    assert done.stderr == ""


def test_no_text_is_stored(two_skills):
    assert not any(b"freeze my card" in content for content in contents(two_skills.path).values())


def test_the_same_seed_gives_the_same_weights(tmp_path, tiny_gpt):
    def weights(name, seed):
        bot = Bot(tmp_path / name)
        bot.learn(CARDS, method="pcll", model=tiny_gpt, settings=ONE_STEP, seed=seed)
        return contents(bot.path / "objects")

    assert weights("a", 1) == weights("b", 1) != weights("c", 2)


@pytest.mark.parametrize(
    ("family", "settings"),
    [("llama", {}), ("llama", {"lora_rank": 4}), ("gpt2", {"preset": "paper"}), ("bloom", {}), ("mamba", {})],
)
def test_any_causal_model_learns_and_reopens(tmp_path, family, settings):
    bot = Bot(tmp_path / "bot")
    model = save_causal_model(tmp_path / "model", family)
    quick = {"epochs": 100, "learning_rate": 0.006, "gamma": 0.5}
    first = quick | {"epochs": 40} | settings  # Enough that what it writes comes to an end.
    bot.learn(TRAVEL[:2], skill="travel", method="pcll", model=model, settings=first)
    bot.learn(CARDS, skill="cards", settings=quick)
    reopened = Bot.open(bot.path)
    assert reopened.evaluate(CARDS, skill="cards").accuracy == 100
    assert reopened.parse("fly to Oslo", skill="travel") == bot.parse("fly to Oslo", skill="travel")


def test_lora_stores_far_less(tmp_path, tiny_gpt):
    def size(rank):
        bot = Bot(tmp_path / str(rank))
        bot.learn(CARDS, method="finetune", model=tiny_gpt, settings={"epochs": 1, "lora_rank": rank})
        return sum(map(len, contents(bot.path).values()))

    assert size(2) < size(0) / 5


def test_a_setting_that_shapes_the_model_cannot_change(bot):
    with pytest.raises(UsageError, match="first lesson fixed latent_size=128"):
        bot.learn(CARDS, settings={"latent_size": 8})


def test_a_bot_refuses_a_changed_base_model(tmp_path):
    model = save_causal_model(tmp_path / "model", "gpt2")
    Bot(tmp_path / "bot").learn(CARDS, method="pcll", model=model, settings=ONE_STEP)
    save_causal_model(model, "llama")
    with pytest.raises(ModelError, match="has changed"):
        Bot.open(tmp_path / "bot").parse("hello")


def test_the_default_base_learns_a_lesson(tmp_path):
    bot = Bot(tmp_path / "bot")
    bot.learn(CARDS, method="pcll", settings={"epochs": 10})
    assert bot.history()[0].parts["understanding"].model.id == "openai-community/gpt2"
    assert [p.intent for p in bot.parse_many(["freeze the card now", "reset the pin now"])] == [
        "freeze",
        "pin",
    ]


def test_names_can_be_changed_and_forgotten(bot):
    bot.rename("travel", "trips")
    bot.rename("BookFlight", "fly")
    bot.forget(slot="city")
    bot.forget(intent="pin")
    flight, pin = Bot.open(bot.path).parse_many(["fly to Oslo", "reset my pin"])
    assert (flight.skill, flight.intent, flight.slots) == ("trips", "fly", ())
    assert "pin" not in [guess.intent for guess in pin.ranking]
