import random

import numpy as np
import pytest

from benchmarks.scripted import DOMAINS
from everlearn import Bot, Dialogue, Turn
from everlearn.method import METHODS

TINY = {"width": 24, "hops": 1, "batch_size": 8, "learning_rate": 0.02, "precision": "float32"}
NETWORKS = [name for name, (role, _) in METHODS.items() if role == "dialogue" and name != "experts"]


def prices(count, seed, rows=3):
    draw, dialogues = random.Random(seed), []
    for _ in range(count):
        table = DOMAINS["shop"].table(rows, draw)
        row = draw.choice(table)
        turn = Turn(f"How much is the {row['model']}?", f"The {row['model']} costs ${row['price']:g}.")
        dialogues.append(Dialogue([turn], table))
    return dialogues


def reminders(count):
    days = ["monday", "friday", "sunday"]
    turns = (
        Turn(f"remind me {n} on {days[n % 3]}", f"set for {days[n % 3]} !", {days[n % 3]: "day"})
        for n in range(count)
    )
    return [Dialogue([turn], facts=[]) for turn in turns]


def weights(bot):
    return {
        name: array.copy()
        for name, array in Bot.open(bot.path).responder.state()["weights.safetensors"].items()
    }


@pytest.mark.parametrize("method", NETWORKS)
def test_every_method_learns_ordinary_dialogues_after_others(method, tmp_path):
    bot = Bot(tmp_path / "bot")
    weak = {
        "ucl": {"strength": 0.001},
        "tcdr": {"gamma": 0.05, "alpha": 0.2},
        "lwf": {"alpha": 0.2},
    }
    settings = TINY | weak.get(method, {})
    bot.learn(reminders(8), skill="diary", method=method, settings=settings | {"epochs": 3})
    bot.learn(prices(40, 0), skill="shop", settings=settings | {"epochs": 16})

    unseen = prices(5, 1) + prices(5, 2, rows=100)  # A table may be longer than any that was taught.
    replies = Bot.open(bot.path).reply_many(next(dialogue.questions()) for dialogue in unseen)
    assert {reply.skill for reply in replies} == {"shop"}
    assert sum(reply.reply == row.turns[0].system for reply, row in zip(replies, unseen, strict=True)) >= 8


@pytest.mark.parametrize(
    ("method", "keeps"), [("glmp", False), ("replay", True), ("tcdr", True), ("joint", True)]
)
def test_only_a_method_that_stores_turns_keeps_the_first_skill(method, keeps, tmp_path):
    bot, settings = Bot(tmp_path / "bot"), TINY | {"epochs": 14}
    bot.learn(reminders(40), skill="diary", method=method, settings=settings)
    assert bot.evaluate(reminders(6)).replies.bleu == pytest.approx(100)
    bot.learn(prices(40, 0), skill="shop", settings=settings)
    assert (bot.evaluate(reminders(6)).replies.bleu > 90) == keeps
    stored = b"".join(path.read_bytes() for path in bot.path.rglob("*.json"))
    assert (b'"How"' in stored or b"How much" in stored) == keeps


@pytest.mark.parametrize("switch", ["alpha", "beta", "gamma", "momentum"])
def test_each_part_of_tcdr_can_be_switched_off(switch, tmp_path):
    def trained(name, method="tcdr", **settings):
        bot = Bot(tmp_path / name)
        for skill, lesson in (("diary", reminders(8)), ("shop", prices(8, 0))):
            bot.learn(lesson, skill=skill, method=method, settings=TINY | {"epochs": 2} | settings)
        return weights(bot)["words"]

    whole = trained("whole")
    assert not np.allclose(whole, trained("less", **{switch: 0}))
    if switch == "alpha":
        assert np.array_equal(whole, trained("again"))
        assert np.array_equal(trained("none", alpha=0, beta=0, gamma=0), trained("replay", "replay"))


def test_tpem_never_changes_a_weight_that_an_earlier_task_owns(tmp_path):
    bot = Bot(tmp_path / "bot")
    bot.learn(reminders(8), skill="diary", method="tpem-cil", settings=TINY | {"epochs": 2})
    first = weights(bot)["context.state.weight"]
    bot.learn(prices(8, 0), skill="shop", settings=TINY | {"epochs": 2})
    second = weights(bot)["context.state.weight"]
    assert (first == 0).mean() == 0.5
    assert (second == 0).mean() == 0.25
    assert np.array_equal(second[first != 0], first[first != 0])


def test_a_forgotten_skill_is_not_spoken_and_odd_input_gets_a_reply(tmp_path):
    bot, settings = Bot(tmp_path / "bot"), TINY | {"epochs": 12, "precision": "auto"}
    bot.learn(reminders(24), skill="diary", method="tcdr", settings=settings)
    bot.learn(prices(24, 0), skill="shop", settings=settings)
    empty = Dialogue([Turn("How much is the Kettle X1?")], [])
    assert bot.reply(empty, skill="shop").reply == "Sorry, I have nothing on that."
    long = Dialogue([*[Turn("hello " * 20, "hi")] * 500, Turn("")], [{"model": 7, "price": None}])
    assert bot.reply(long).reply

    bot.forget(skill="diary")
    reply = bot.reply(next(reminders(1)[0].questions()))
    assert reply.skill == "shop"
    assert "set" not in reply.reply.split()
    assert b"remind" not in repr(bot.responder.state()["buffer.json"]).encode()
