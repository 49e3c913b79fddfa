"""The README and the guides work as they are written. test_research.py runs the guide to research."""

import json
import os
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from everlearn import Bot
from everlearn.cli import commands
from tests.guides import ROOT, steps_in
from tests.serving import serving, until

PAGES = sorted(path.relative_to(ROOT) for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
LEFT_TO_THE_TEST_OF_INSTALLING = ("pip install .", "everlearn demo")


@pytest.fixture(autouse=True)
def newcomer(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)


def follow(page, typed=""):
    """What each step printed."""
    printed, server = [], None
    with ExitStack() as stack:
        for language, step in steps_in(page):
            if step.startswith("everlearn serve"):
                server = stack.enter_context(serving(*step.split()[2:]))
            elif step.startswith("curl"):
                _, url, _, body = shlex.split(step)
                until(lambda s=server: s.status()["version"] == Bot(s.bot).version)
                printed.append(server.post(url.removeprefix("localhost:5005"), content=body).text)
            elif step not in LEFT_TO_THE_TEST_OF_INSTALLING:
                command = step if language == "sh" else [sys.executable, "-c", step]
                done = subprocess.run(
                    command, shell=language == "sh", input=typed, capture_output=True, text=True
                )
                assert done.returncode == 0, f"{step}\n{done.stderr}"
                printed.append(done.stdout)
    return printed


def test_the_readme():
    *_, parsed, program, _, chat = follow("README.md")
    flight, painting = parsed.splitlines()
    assert re.search(r"travel/book_flight .* city='Oslo'", flight)
    assert painting.endswith("(out of scope)")
    assert program == "lights\n"
    assert "Lemongrass Garden" in chat


def test_the_guide_to_teaching():
    printed = "".join(follow("docs/teaching.md"))
    assert re.search(r"July -> billing/invoice .* month='July'", printed)
    assert "Peru -> (out of scope)" in printed
    assert "you charged me twice -> billing/refund" in printed
    assert [skill.name for skill in Bot.open("mybot").skills()] == ["billing", "travel", "banking"]


def test_the_guide_to_moving_from_rasa():
    _, parsed, scores, before, _, after = follow("docs/rasa.md")
    assert re.search(r"shop/return_item .* product='television'", parsed)
    assert "accuracy 100.0" in scores
    assert [json.loads(row)["intent"]["name"] for row in (before, after)] == ["track_order", "opening_hours"]


def test_the_guide_to_dialogues():
    shown = re.findall(r"^> (.*)\n(.*)", (ROOT / "docs/dialogue.md").read_text("utf-8"), re.MULTILINE)
    *_, chat, program = follow("docs/dialogue.md", "".join(f"{user}\n" for user, _ in shown))
    assert chat.splitlines() == [reply for _, reply in shown]
    assert "555 0133" in program


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_a_page_shows_only_real_options_and_links(page):
    text = (ROOT / page).read_text("utf-8")
    for name, rest in re.findall(r"(?:^|`)everlearn (\w+) ([^`\n]*)", text, re.MULTILINE):
        if command := commands.commands.get(name):
            real = {option for own in command.params for option in (*own.opts, *own.secondary_opts)}
            assert set(re.findall(r"--[a-z-]+", rest)) <= real, f"{name} {rest}"
    prose = re.sub(r"```.*?```|`.*?`", "", text, flags=re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", prose):
        path = (ROOT / page).parent / (target or page.name)
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings], target
