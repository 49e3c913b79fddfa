import signal
import subprocess
import sys

import pytest

from everlearn import Bot, Example
from tests.toys import CARDS, TRAVEL, contents, marked, write_jsonl

ONE_STEP = ("--set", "epochs=1", "--set", "gamma=0.2")
GOOD = b'{"text": "hi", "intent": "greet"}\n'


def test_learn_creates_a_bot_with_a_skill_named_by_the_file(cli, tmp_path, tiny_gpt):
    lesson = write_jsonl(tmp_path / "travel.jsonl", TRAVEL * 2)
    options = ("--method", "pcll", "--model", tiny_gpt, *ONE_STEP, "--json")
    (learned,) = cli("learn", tmp_path / "bot", lesson, *options).rows
    assert (learned["version"], learned["skills"]) == (1, {"travel": len(TRAVEL)})
    assert cli("skills", tmp_path / "bot", "--json").rows == [
        {"skill": "travel", "intents": ["BookFlight", "book_hotel"], "slots": ["city"]}
    ]


def test_rows_go_to_the_skill_that_has_their_intent(cli, bot, tmp_path):
    fixes = write_jsonl(tmp_path / "fixes.jsonl", [Example("lock it", "freeze"), Example("hello", "greet")])
    assert cli("learn", bot.path, fixes, *ONE_STEP, "--json").rows[0]["skills"] == {"cards": 1, "fixes": 1}
    assert "--skill" in cli("learn", bot.path, fixes, "--replace").err

    cli("learn", bot.path, fixes, "--skill", "travel", *ONE_STEP)
    assert "several skills: travel, cards" in cli("learn", bot.path, fixes).err


def test_replace_makes_the_lesson_the_whole_skill(cli, bot, tmp_path):
    cli("learn", bot.path, write_jsonl(tmp_path / "cards.jsonl", CARDS[-2:]), "--replace", *ONE_STEP)
    (parse,) = cli("parse", bot.path, "freeze my card", "--skill", "cards", "--json").rows
    assert [guess["intent"] for guess in parse["ranking"]] == ["pin"]
    assert Bot.open(bot.path).skills()[-1].intents == ("pin",)


def test_doubtful_rows_get_one_warning_of_each_kind(cli, bot, tmp_path):
    rows = [Example("stop my plan", "cancel"), Example("Stop my plan ", "pause"), marked("to [Os](city)lo")]
    outcome = cli("learn", bot.path, write_jsonl(tmp_path / "x.jsonl", [*rows, marked("[a](b)c")]), *ONE_STEP)
    assert outcome.status == 0
    assert "Thin data: 2 new intent(s)" in outcome.err
    assert "'stop my plan' is 'cancel' and 'pause'" in outcome.err
    assert outcome.err.count("overlap or cut a word") == 1


def test_parse_gives_one_result_for_each_line_in_order(cli, two_skills, tmp_path):
    lines = ["fly to Oslo", "", "   ", "reset\u2028my\x1b[31m pin", "freeze my card"]
    (tmp_path / "in.txt").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    rows = cli("parse", two_skills.path, "--file", tmp_path / "in.txt", "--json").rows
    assert [row["text"] for row in rows] == lines
    assert rows[1] == {"text": "", "skill": None, "intent": None, "confidence": 0, "ranking": [], "slots": []}
    plain = cli("parse", two_skills.path, "--file", tmp_path / "in.txt").out
    assert len(plain.splitlines()) == len(lines)
    assert "\x1b" not in plain


def test_evaluate_prints_figures_and_keeps_markup_as_text(cli, two_skills, tmp_path):
    path = write_jsonl(tmp_path / "test.jsonl", [*CARDS[:3], Example("reset my pin", "[bold]x[/oops]")])
    assert cli("evaluate", two_skills.path, path, "--json").rows[0]["accuracy"] == 75
    assert "[bold]x[/oops]" in cli("evaluate", two_skills.path, path).out


def test_sample_prints_examples(cli, two_skills):
    rows = cli("sample", two_skills.path, "--skill", "cards", "-n", 4, "--json").rows
    assert len(rows) == 4
    assert all(row.keys() == {"text", "intent"} and row["intent"] in ("freeze", "pin") for row in rows)


def test_history_marks_the_current_version(cli, bot):
    assert cli("rollback", bot.path, "--json").rows == [{"version": 1}]
    rows = cli("history", bot.path, "--json").rows
    assert [(row["version"], row["current"]) for row in rows] == [(1, True), (2, False)]
    assert "learn cards (12 examples)" in cli("history", bot.path).out


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (GOOD + b'{"text": "oops', [], "bad.jsonl, line 2: not valid JSON"),
        (b'{"text": "hi", "slots": [{"name": "a", "start": 0, "end": 9}]}', [], "line 1: Slot 'a' spans 0:9"),
        (b'{"text": "hi", "meaning": "greet"}', [], "line 1: The example teaches nothing"),
        (b"[" * 100_000, [], "line 1: This is past the limit of 100 levels"),
        (b"", [], "has no examples"),
        (b"\xff\x00\xe9", [], "not UTF-8"),
        (GOOD, ["--method", "magic"], "Unknown method 'magic'. Choose from:"),
        (GOOD, ["--set", "epoch=3"], "batch_size"),
        (GOOD, ["--set", "epochs=0"], "epochs=0: Input should be greater than 0"),
        (GOOD, ["--set", "epochs"], "KEY=VALUE"),
        (GOOD, ["--model", "./no/such/model"], "model"),
        (GOOD, ["--skill", " "], "blank"),
        (GOOD, ["--seed", "-1"], "seed"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_lesson_gets_one_message_and_changes_nothing(cli, bot, tmp_path, content, options, message):
    (tmp_path / "bad.jsonl").write_bytes(content)
    files = contents(bot.path)
    for folder in (bot.path, tmp_path / "new"):
        outcome = cli("learn", folder, tmp_path / "bad.jsonl", *options)
        assert (outcome.status, outcome.out, len(outcome.err.splitlines())) == (1, "", 1)
        assert message in outcome.err
    assert contents(bot.path) == files
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["parse", "hi", "--skill", "nope"], "Unknown skill 'nope'. Choose from: travel, cards."),
        (["sample", "--skill", "nope"], "Unknown skill"),
        (["parse", "--file", "missing.txt"], "Cannot read missing.txt"),
        (["parse"], "nothing to parse"),
        (["rollback", 7], "Unknown version 7. Choose from: 1, 2."),
    ],
)
def test_a_mistake_names_its_cure(cli, two_skills, arguments, message):
    outcome = cli(arguments[0], two_skills.path, *arguments[1:])
    assert outcome.status == 1
    assert message in outcome.err


@pytest.mark.parametrize("command", ["learn", "parse", "evaluate", "skills", "history", "rollback", "purge"])
def test_a_folder_that_is_not_a_bot_is_left_alone(cli, tmp_path, command):
    lesson = write_jsonl(tmp_path / "cards.jsonl", CARDS)
    outcome = cli(command, tmp_path, *([lesson] if command in ("learn", "parse", "evaluate") else []))
    assert outcome.status == 1
    assert "is not a bot" in outcome.err
    assert list(tmp_path.iterdir()) == [lesson]


@pytest.mark.parametrize("command", ["--help", "skills", "history", "convert"])
def test_light_commands_import_nothing_heavy(two_skills, tmp_path, command):
    path = write_jsonl(tmp_path / "travel.jsonl", TRAVEL) if command == "convert" else two_skills.path
    arguments = [sys.executable, "-X", "importtime", "-m", "everlearn", command, path]
    imports = subprocess.run(arguments, capture_output=True, text=True, check=True).stderr
    heavy = {"torch", "numpy", "transformers", "openpyxl", "yaml", "pandas", "pydantic"}
    assert heavy & {line.split()[-1] for line in imports.splitlines()} == set()


def test_evaluate_writes_a_page_and_never_over_its_examples(cli, two_skills, tmp_path):
    path = write_jsonl(tmp_path / "test.jsonl", [Example("reset my pin", "freeze")])
    assert cli("evaluate", two_skills.path, path, "--html", tmp_path / "page.html").status == 0
    assert "reset my pin" in (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "Cannot write the page" in cli("evaluate", two_skills.path, path, "--html", path).err


def test_the_shell_completes_commands_methods_and_the_names_in_a_bot(cli, bot, monkeypatch):
    def completions(line):
        monkeypatch.setenv("_EVERLEARN_COMPLETE", "bash_complete")
        monkeypatch.setenv("COMP_WORDS", f"everlearn {line}")
        monkeypatch.setenv("COMP_CWORD", str(len(line.split(" "))))
        return [row.partition(",")[2] for row in cli().out.split()]

    for shell in ("bash", "zsh", "fish", "powershell"):
        assert f"{shell}_complete" in cli("--show-completion", shell).out
    assert completions("ro") == ["rollback"]
    assert completions("learn bot a.csv --method lam") == ["lamol-g", "lamol-t"]
    assert completions(f"parse {bot.path} --skill ") == ["cards", "travel"]
    bot.rename("pin", "f; rm $HOME")
    assert completions(f"forget {bot.path} --intent f") == ["freeze"]
    assert completions("forget no-such-bot --slot ") == []


def test_output_survives_an_encoding_that_lacks_a_character(bot, monkeypatch):
    bot.rename("cards", "карты")
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    assert b"\\u043a" in subprocess.check_output([sys.executable, "-m", "everlearn", "skills", bot.path])


def test_ctrl_c_exits_as_shells_expect(cli, bot, monkeypatch):
    monkeypatch.setattr(Bot, "skills", lambda _: signal.default_int_handler(signal.SIGINT, None))
    assert cli("skills", bot.path).status == 130


def test_the_demo_copies_its_files_over_nothing(cli, tmp_path):
    (tmp_path / "travel.jsonl").write_text("mine")
    assert "is not empty" in cli("demo", "--copy-to", tmp_path).err
    assert contents(tmp_path) == {"travel.jsonl": b"mine"}
