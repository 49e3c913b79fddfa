"""A bot that keeps its examples can export them and be rebuilt."""

import json
import shutil

import pytest

from everlearn import Bot, BotError, Dialogue, Example, Slot, UsageError
from tests.toys import CARDS, TRAVEL, contents, marked, save_encoder, write_jsonl

QUICK = {"epochs": 1}


@pytest.fixture(scope="module")
def keeper(tmp_path_factory):
    bot = Bot(tmp_path_factory.mktemp("keeping") / "bot")
    bot.learn(TRAVEL, skill="travel", keep_examples=True, settings=QUICK | {"refusal": 0.25})
    bot.learn(CARDS, skill="cards", settings=QUICK)
    return bot


@pytest.fixture
def bot(keeper, tmp_path):
    return Bot.open(shutil.copytree(keeper.path, tmp_path / "bot"))


def exported(bot, skill=None):
    return [json.loads(line) for line in bot.export(skill=skill).text.splitlines()]


def as_json(rows):
    return [row.to_json() for row in rows]


def test_export_gives_each_row_once_in_any_format(bot, cli):
    bot.learn(CARDS, settings=QUICK)
    assert cli("export", bot.path).rows == as_json(TRAVEL + CARDS)
    assert cli("export", bot.path, "--skill", "travel", "--to", "csv").out.splitlines()[:2] == [
        "text,intent",
        "fly to [Oslo](city),BookFlight",
    ]


def test_a_correction_overrules_only_what_it_speaks_of(bot):
    fixes = [Example("Fly to Oslo", "pin"), Example("fly to Rome", slots=[Slot("town", 7, 11, "to")])]
    bot.learn(fixes[:1], settings=QUICK)
    bot.learn(fixes[1:], skill="travel", settings=QUICK)
    left = [marked("fly to [Oslo](city)"), Example("fly to Rome", "BookFlight")]
    assert exported(bot) == as_json([*left, *TRAVEL[2:], fixes[1], *CARDS, fixes[0]])


def test_kept_rows_follow_every_edit_and_a_purge_leaves_no_forgotten_text(bot):
    bot.rename("travel", "trips")
    bot.rename("city", "town")
    bot.forget(intent="BookFlight")
    bot.learn(CARDS[:1], skill="cards", replace=True, settings=QUICK)
    hotels = [marked(f"a hotel in [{row.text[11:]}](town)", "book_hotel") for row in TRAVEL[8:]]
    assert (exported(bot, "trips"), exported(bot, "cards")) == (as_json(hotels), as_json(CARDS[:1]))
    bot.purge()
    stored = b"".join(contents(bot.path).values())
    assert (b"a hotel in" in stored, b"fly to" in stored, b"my pin" in stored) == (True, False, False)


def test_a_lesson_never_reads_them_and_export_names_a_missing_file(bot):
    names = [batch.file for batch in bot.history()[-1].kept.batches]
    for name in names:
        (bot.path / "objects" / name).unlink()
    assert Bot.open(bot.path).learn([Example("hello", "greet")], skill="cards", settings=QUICK).version == 3
    with pytest.raises(BotError, match=names[0]):
        bot.export()


def test_rebuild_moves_to_another_encoder_or_method_and_can_be_undone(bot, cli, tmp_path, tiny_gpt):
    def part():
        return bot.history()[-1].parts["understanding"]

    skills, encoder = bot.skills(), save_encoder(tmp_path / "bert", "bert")
    assert bot.rebuild(model=encoder, settings=QUICK).skills == {"travel": 12, "cards": 12}
    assert (part().model.id, part().settings) == (str(encoder), {"refusal": 0.25})
    assert bot.parse("reset my pin").intent == "pin"
    assert (
        cli("rebuild", bot.path, "--method", "finetune", "--model", tiny_gpt, "--set", "epochs=1").status == 0
    )
    assert (part().method, Bot.open(bot.path).skills()) == ("finetune", skills)
    assert bot.rollback(2).parts["understanding"].method == "feature-replay"


def test_nothing_is_kept_unasked_and_a_late_start_is_not_mistaken_for_the_whole(bot, cli, tmp_path, caplog):
    assert cli("configure", bot.path, "--no-keep-examples").status == 0
    assert "--keep-examples" in cli("export", bot.path).err
    lesson = write_jsonl(tmp_path / "cards.jsonl", CARDS)
    cli("learn", bot.path, lesson, "--replace", "--keep-examples", "--set", "epochs=1")
    with pytest.raises(UsageError, match=r"not kept: 'travel'\."):
        bot.rebuild()
    assert exported(Bot.open(bot.path)) == as_json(CARDS)
    assert "were not kept: 'travel'" in caplog.text


def test_dialogues_are_kept_beside_examples_and_rebuilt_alone(bot):
    kb = [{"name": "Oak", "area": "north"}, {"name": "Elm", "area": "south"}]
    rows = [{"kb": kb, "turns": [{"user": f"the {r['area']}?", "system": f"Try {r['name']}."}]} for r in kb]
    bot.learn(rows, skill="dining", settings=QUICK)
    assert exported(bot, "dining") == as_json(map(Dialogue.from_json, rows))
    assert bot.rebuild(method="experts", settings=QUICK).skills == {"dining": 2}
    before, after = (version.parts["understanding"] for version in bot.history()[-2:])
    assert before == after
    assert bot.reply({"kb": kb, "turns": [{"user": "the north?"}]}).skill == "dining"
