"""Kills, a full disk and rivals, each in real processes; then damaged, moved and strangers' bots."""

import itertools
import json
import multiprocessing
import os
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from everlearn import Bot, BotError, EverlearnError, Example, ModelError, UsageError
from everlearn.progress import Progress
from everlearn.store.files import write_sealed
from tests.bots.make import MEALS, PROBES, QUESTIONS, TRAVEL
from tests.toys import CARDS, contents, write_jsonl

BOTS = Path(__file__).parent / "bots"
QUICK = {"epochs": 1}


@pytest.fixture(scope="module")
def processes():
    """Forked from one process that has done the imports, so that each starts at once."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "everlearn.understanding.feature_replay.method", "filelock"])
    return context


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    path = shutil.copytree(BOTS / "format-2" / "feature-replay", tmp_path_factory.mktemp("faults") / "bot")
    Bot(path).learn([Example("hello", "greet")], skill="talk", settings=QUICK)
    return path


@pytest.fixture
def path(original, tmp_path):
    return shutil.copytree(original, tmp_path / "bot")


def skills(path):
    """Of a bot that opens and answers."""
    bot = Bot.open(path)
    assert not bot.version or bot.parse("fly to Rome").ranking
    return [skill.name for skill in bot.skills()]


def teach(path, skill="cards", progress=None):
    return Bot(path).learn(CARDS, skill=skill, settings=QUICK, progress=progress or Progress())


def purge(path):
    Bot(path).purge()


def finished(process):
    process.join(300)
    return process.exitcode


def started(processes, target, *arguments):
    process = processes.Process(target=target, args=arguments, daemon=True)
    process.start()
    return process


def die_at(moment, change, path):
    """Be killed just before the change's nth write, rename or deletion in the bot's folder."""
    count = itertools.count()

    def hook(event, arguments):
        is_write = event in ("os.rename", "os.remove", "os.mkdir") or (
            event == "open" and arguments[1] == "x"
        )
        if is_write and str(arguments[0]).startswith(str(path)) and next(count) == moment:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(hook)
    change(path)


@pytest.mark.parametrize(("change", "new"), [(teach, ["cards"]), (purge, [])])
def test_a_kill_at_any_write_leaves_the_old_version_or_the_new(processes, original, tmp_path, change, new):
    old, seen = skills(original), []
    for moment in itertools.count():
        path = shutil.copytree(original, tmp_path / str(moment))
        if finished(started(processes, die_at, moment, change, path)) != -signal.SIGKILL:
            break
        seen.append([skill.name for skill in Bot.open(path).skills()])
        assert seen[-1] in (old, old + new)
        if moment % 5 == 0:
            teach(path, "next")
            assert skills(path) == [*seen[-1], "next"]
    assert (seen[0], seen[-1], skills(path)) == (old, old + new, old + new)


@pytest.mark.parametrize("moment", [2, 4, 12])
def test_a_kill_in_the_first_lesson_does_not_stop_the_second(processes, tmp_path, moment):
    assert finished(started(processes, die_at, moment, teach, tmp_path / "bot")) == -signal.SIGKILL
    assert teach(tmp_path / "bot").version == 1
    assert skills(tmp_path / "bot") == ["cards"]


@pytest.mark.parametrize("room", [0, 20_000])
def test_a_disk_that_takes_no_more_leaves_the_bot_as_it_was(path, tmp_path, room):
    files, lesson = contents(path), write_jsonl(tmp_path / "cards.jsonl", CARDS)
    result = subprocess.run(
        [sys.executable, "-m", "everlearn", "learn", path, lesson, "--set", "epochs=1"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    assert (result.returncode, "Cannot write" in result.stderr, "Traceback" in result.stderr) == (
        1,
        True,
        False,
    )
    assert contents(path) == files
    teach(path)
    assert skills(path)[-1] == "cards"


class Pause(Progress):
    def __init__(self, processes):
        self.reached, self.resume = processes.Event(), processes.Event()

    def start(self, activity, total):
        self.reached.set()
        self.resume.wait(300)


def test_during_a_lesson_readers_get_the_old_version_and_a_second_lesson_waits(processes, path):
    old, pause = skills(path), Pause(processes)
    first = started(processes, teach, path, "first", pause)
    assert pause.reached.wait(300)
    second = started(processes, teach, path, "second")
    assert (skills(path), second.is_alive()) == (old, True)
    pause.resume.set()
    while second.is_alive():
        assert skills(path) in (old, [*old, "first"], [*old, "first", "second"])
    assert (finished(first), finished(second), skills(path)) == (0, 0, [*old, "first", "second"])


def test_two_first_lessons_at_once_both_count(processes, tmp_path):
    writers = [started(processes, teach, tmp_path / "bot", skill) for skill in "ab"]
    assert (list(map(finished, writers)), sorted(skills(tmp_path / "bot"))) == ([0, 0], ["a", "b"])


def test_a_bot_whose_version_is_purged_before_it_loads_goes_on_to_the_current_one(path):
    reader = Bot.open(path)
    teach(path)
    assert (reader.version, reader.latest_on_disk()) == (2, 3)
    purge(path)
    assert (reader.parse("freeze my card").intent, reader.version) == ("freeze", 3)


HARMS = {
    "deleted": Path.unlink,
    "emptied": lambda file: file.write_bytes(b""),
    "changed": lambda file: file.write_bytes(
        file.read_bytes().replace(b'": 2', b'": 1').replace(b"a", b"b", 1)
    ),
}


@pytest.mark.parametrize("harm", HARMS)
def test_any_damaged_file_is_refused_by_name_and_rollback_finds_a_sound_version(original, tmp_path, harm):
    first, second = Bot(original).history()
    own = [f"objects/{name}" for name in second.answering_objects() - first.object_names()]
    for number, name in enumerate(["bot.json", "versions/2.json", *own]):
        path = shutil.copytree(original, tmp_path / str(number))
        HARMS[harm](path / name)
        files = contents(path)
        for use in (Bot.open, teach, purge):
            with pytest.raises(BotError, match=name):
                use(path)
        assert contents(path) == files
        assert Bot(path).rollback().number == (2 if name == "bot.json" else 1)
        assert Bot(path).rename("travel", "trips").number == 3


def test_rollback_passes_over_a_damaged_parent_and_history_still_lists(path, cli):
    teach(path)
    (path / "versions" / "2.json").write_text("{}")
    (path / "versions" / "3.json").write_text("[]")
    assert [row["version"] for row in cli("history", path, "--json").rows] == [1]
    outcome = cli("rollback", path, "--json")
    assert (outcome.rows, "Version 2 is passed over" in outcome.err) == ([{"version": 1}], True)


def test_a_newer_format_is_refused_even_where_bot_json_is_damaged(path):
    forge(path, lambda version: version.update(format=99))
    (path / "bot.json").unlink()
    with pytest.raises(BotError, match=r"format 99.*Upgrade everlearn"):
        Bot(path).rollback()


def test_purge_keeps_the_current_version_and_the_newest(path, cli):
    for name in "abc":
        Bot(path).rename(Bot(path).skills()[0].name, name)
    Bot(path).rollback(2)
    assert cli("purge", path, "--keep", 2, "--json").rows == [{"version": 2, "deleted": [1, 3, 4]}]
    assert Bot(path).rollback(5).skills[0].name == "c"


def test_a_moved_bot_answers_with_no_network_and_a_half_cleaned_cache(path, tmp_path):
    script = (
        "import sys, everlearn\n"
        "sys.addaudithook(lambda event, _: event.endswith(('.connect', 'addrinfo')) and sys.exit(9))\n"
        "print(everlearn.Bot.open(sys.argv[1]).parse('fly to Rome').intent)"
    )
    cache = shutil.copytree(
        Path(os.environ["XDG_CACHE_HOME"]) / "everlearn",
        tmp_path / "cache" / "everlearn",
        copy_function=os.link,
    )
    for file in cache.rglob("graph.onnx"):
        file.unlink()
    command = [sys.executable, "-c", script, path.rename(tmp_path / "else where ü")]
    environment = os.environ | {"XDG_CACHE_HOME": str(cache.parent)}
    assert subprocess.run(command, env=environment, capture_output=True, text=True).stdout == "fly\n"


def test_a_bot_runs_only_on_the_model_that_it_learned_on_wherever_that_moves(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = shutil.copytree(BOTS / "format-1" / "finetune", "bot")
    config = Path(shutil.copytree(BOTS / "gpt", "gpt"), "config.json")
    config.write_text(config.read_text().replace("gelu_new", "relu"))
    with pytest.raises(ModelError, match="has changed"):
        Bot.open(path).parse("fly to Rome")
    with pytest.raises(UsageError, match="is built on gpt"):
        Bot(path).configure(model=shutil.copytree("gpt", "other"))
    Bot(path).configure(model=BOTS / "gpt")
    assert Bot.open(path).parse("fly to Rome").intent == "fly"


def forge(path, change):
    file = path / "versions" / "2.json"
    version = json.loads(file.read_text())
    del version["sha256"]
    change(version)
    write_sealed(file, version)


def in_part(**fields):
    return lambda version: version["parts"]["understanding"].update(fields)


@pytest.mark.parametrize(
    "change",
    [
        in_part(files={"recipe.json": "../../outside.json"}),
        in_part(files={"recipe.json": 7}),
        in_part(method="os:system"),
        in_part(model=None),
        in_part(model={"id": "sentence-transformers/all-MiniLM-L6-v2", "revision": "main"}),
        in_part(model={"id": "sentence-transformers/all-MiniLM-L6-v2", "revision": "../../.."}),
        lambda version: version["parts"]["understanding"]["files"].pop("taggers.json"),
        lambda version: version.update(lexicons={"travel": "/outside.json"}),
        lambda version: version.update(lexicons={"travel": version["kept"]["batches"][0]["file"]}),
        lambda version: version.update(skills=[{"skill": 1, "intents": [], "slots": []}]),
        lambda version: version.update(parts=[]),
    ],
)
def test_a_forged_version_is_refused(path, change):
    forge(path, change)
    with pytest.raises(EverlearnError):
        Bot.open(path).parse("fly to Rome")


@pytest.mark.parametrize(
    "name", ["bot.json", "versions", "versions/2.json", "objects", "objects/*", ".everlearn.lock"]
)
def test_nothing_is_read_or_written_through_a_link(path, tmp_path, name):
    (outside := tmp_path / "outside").mkdir()
    for file in list(path.glob(name)):
        file.symlink_to(file.rename(outside / file.name))
    files = contents(outside)
    for use in (teach, purge) if "lock" in name else (Bot.open, teach, purge):
        with pytest.raises(BotError, match="is a link"):
            use(path)
    assert contents(outside) == files


def test_no_name_becomes_a_path(path, tmp_path):
    names = ["../../up", str(tmp_path / "absolute"), "C:\\CON", "nul\0"]
    before = set(tmp_path.iterdir())
    Bot(path).learn([Example(f"text {name}", name) for name in names], skill=names[0], settings=QUICK)
    assert Bot.open(path).skills()[-1].intents == tuple(names)
    assert set(tmp_path.iterdir()) == before
    assert {len(file.stem) for file in (path / "objects").iterdir()} == {64}


@pytest.mark.parametrize(
    "answers", sorted(BOTS.glob("*/*.answers.jsonl")), ids=lambda p: f"{p.parent.name}/{p.name}"
)
def test_a_bot_of_each_released_format_answers_as_it_did_and_learns_on(answers, tmp_path, monkeypatch):
    monkeypatch.chdir(BOTS)  # Where the bots' own small model is.
    bot = Bot.open(shutil.copytree(str(answers).removesuffix(".answers.jsonl"), tmp_path / "bot"))
    for parse, line in zip(bot.parse_many(PROBES), answers.read_text().splitlines(), strict=True):
        now, then = parse.to_json(), json.loads(line)
        assert [now[key] for key in ("skill", "intent", "slots")] == [
            then[key] for key in ("skill", "intent", "slots")
        ]
        assert now["confidence"] == pytest.approx(then["confidence"], abs=0.03)
    before = bot.version
    bot.learn(CARDS, skill="more", settings=QUICK)
    assert (skills(bot.path)[-1], bot.rollback().number) == ("more", before)


@pytest.mark.parametrize(
    "replies", sorted(BOTS.glob("*/*.replies.jsonl")), ids=lambda p: f"{p.parent.name}/{p.name}"
)
def test_a_dialogue_bot_of_each_released_format_replies_as_it_did_and_learns_on(replies, tmp_path):
    bot = Bot.open(shutil.copytree(str(replies).removesuffix(".replies.jsonl"), tmp_path / "bot"))
    assert [
        json.dumps(reply.to_json()) for reply in bot.reply_many(QUESTIONS)
    ] == replies.read_text().splitlines()
    for skill in ("meals", "more"):
        bot.learn(MEALS[:2], skill=skill, settings=QUICK)
    assert [skill.name for skill in Bot.open(bot.path).skills()] == ["meals", "more"]


def test_a_first_format_tagger_knows_its_rows_again(tmp_path):
    bot = Bot(shutil.copytree(BOTS / "format-1" / "feature-replay", tmp_path / "bot"))
    bot.learn(TRAVEL)
    old, new = (version.parts["understanding"].files for version in bot.history())
    assert old["taggers/0/network.safetensors"] == new["taggers/0/network.safetensors"]
