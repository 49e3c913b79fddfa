import json
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from everlearn import Bot, BotError, UsageError
from everlearn.progress import Progress
from everlearn.store import Store
from everlearn.store.version import Part, Version
from tests.toys import CARDS, ONE_STEP, contents, write_jsonl


def names(bot):
    return [skill.name for skill in bot.skills()]


def test_rollback_restores_answers_and_deletes_nothing(bot):
    answer = bot.parse("freeze my card")
    assert bot.rollback().number == 1
    assert names(Bot.open(bot.path)) == ["travel"]
    assert bot.parse("freeze my card").skill == "travel"
    with pytest.raises(UsageError, match="no version before"):
        bot.rollback()
    bot.rollback(2)
    assert bot.parse("freeze my card") == answer


def test_a_lesson_after_a_rollback_gets_a_new_number(bot):
    bot.rollback(1)
    bot.learn(CARDS, skill="other", settings=ONE_STEP)
    assert [(version.number, version.parent) for version in bot.history()] == [(1, None), (2, 1), (3, 1)]
    assert names(bot) == ["travel", "other"]


def test_purge_leaves_only_the_current_version(bot):
    answer = bot.parse("freeze my card")
    assert bot.purge() == [1]
    assert {path.name for path in (bot.path / "objects").iterdir()} == bot.history()[0].object_names()
    assert Bot.open(bot.path).parse("freeze my card") == answer


def test_a_newer_format_is_refused(bot):
    (bot.path / "bot.json").write_text(json.dumps({"format": 999}))
    with pytest.raises(BotError, match="Upgrade everlearn"):
        Bot.open(bot.path)


def test_create_makes_an_empty_bot(tmp_path):
    Bot.open(tmp_path / "new", create=True)
    bot = Bot.open(tmp_path / "new")
    assert (bot.version, bot.skills(), bot.history()) == (0, [], [])
    with pytest.raises(BotError, match="learned no intents"):
        bot.parse("hello")


class Interrupt(Progress):
    def stepped(self):
        raise KeyboardInterrupt


def test_an_interrupted_lesson_changes_nothing_on_disk_or_in_memory(bot):
    files, answer = contents(bot.path), bot.parse("my pin")
    with pytest.raises(KeyboardInterrupt):
        bot.learn(CARDS, skill="new", settings=ONE_STEP | {"learning_rate": 1}, progress=Interrupt())
    assert (contents(bot.path), bot.parse("my pin")) == (files, answer)


def test_an_interrupted_first_lesson_leaves_no_folder(tmp_path, tiny_gpt):
    with pytest.raises(KeyboardInterrupt):
        Bot(tmp_path / "bot").learn(CARDS, method="pcll", model=tiny_gpt, progress=Interrupt())
    assert not (tmp_path / "bot").exists()


@pytest.mark.parametrize("failing", [".safetensors", "3.json", "bot.json"])
def test_a_failed_write_leaves_the_old_version_whole(bot, monkeypatch, failing):
    files, rename = contents(bot.path), Path.replace

    def full_disk(path, target):
        if target.name.endswith(failing):
            raise OSError(28, "No space left on device")
        return rename(path, target)

    monkeypatch.setattr(Path, "replace", full_disk)
    with pytest.raises(BotError, match="No space left"):
        bot.learn(CARDS, settings=ONE_STEP)
    assert contents(bot.path) == files


@pytest.mark.parametrize("signal_", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_to_the_command_leaves_the_bot_unchanged(bot, tmp_path, signal_):
    files, lesson = contents(bot.path), write_jsonl(tmp_path / "more.jsonl", CARDS)
    command = [sys.executable, "-m", "everlearn", "learn", bot.path, lesson, "--set", "epochs=100000"]
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert any("left" in line for line in process.stderr)  # The time estimate: training is under way.
        process.send_signal(signal_)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode != 0
    assert contents(bot.path) == files
    assert bot.learn(CARDS, settings=ONE_STEP).version == 3


@given(st.lists(st.dictionaries(st.sampled_from("abc"), st.integers(0, 3)), min_size=1, max_size=4))
def test_every_version_reads_back_and_equal_files_are_stored_once(states):
    with tempfile.TemporaryDirectory() as folder:
        store = Store(Path(folder))

        def array(value):
            return (np.arange(6).reshape(2, 3) + value).T  # Not contiguous.

        for state in states:
            with store.writing(create=True):
                files = {key: store.objects.put("x.safetensors", {"x": array(n)}) for key, n in state.items()}
                store.commit(Version({}, (), {"dialogue": Part("method", None, {}, files)}))
        for number, state in enumerate(states, start=1):
            files = store.version(number).parts["dialogue"].files
            assert {key: store.objects.get(name)["x"].tolist() for key, name in files.items()} == {
                key: array(n).tolist() for key, n in state.items()
            }
        assert len(list(Path(folder).glob("objects/*"))) == len(
            {n for state in states for n in state.values()}
        )
