"""The package as users get it: in a new environment, away from the checkout, with no extra."""

import json
import shlex
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.guides import ROOT


def run(*command, folder, status=0):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    folder = tmp_path_factory.mktemp("newcomer")
    shutil.copytree(ROOT / "src", folder / "clone" / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder / "clone")
    return folder


@pytest.fixture(scope="module")
def python(place):
    builder = venv.EnvBuilder(with_pip=True)
    builder.create(place / "environment")
    python = builder.ensure_directories(place / "environment").env_exe
    run(sys.executable, "-m", "build", "--outdir", "dist", "clone", folder=place)
    run(python, "-m", "pip", "install", *place.glob("dist/*.whl"), folder=place)
    return python


@pytest.fixture(scope="module")
def everlearn(place, python):
    command = shutil.which("everlearn", path=str(Path(python).parent))
    return lambda *arguments, status=0: run(command, *arguments, folder=place, status=status)


def learns_and_parses(everlearn, name):
    everlearn("demo", "--copy-to", name)
    everlearn("learn", f"{name}/bot", f"{name}/travel.jsonl")
    return json.loads(everlearn("parse", f"{name}/bot", "fly to Oslo", "--json").stdout)["intent"]


def test_a_wheel_runs_the_demo_learns_and_parses(everlearn, place):
    assert len(everlearn("demo", "--json").stdout.splitlines()) == 4
    assert learns_and_parses(everlearn, "from-wheel") == "book_flight"
    assert list(place.glob("environment/**/site-packages/everlearn/py.typed"))


def test_a_missing_extra_gives_a_command_that_installs_it(everlearn, place):
    everlearn("demo", "--copy-to", "lessons")
    assert "everlearn[bench]" in everlearn("bench", "intents", "--method", "pcll", status=1).stderr
    assert "everlearn[bench]" in everlearn("report", "runs", status=1).stderr
    lacking = everlearn("learn", "bot", "lessons/home.jsonl", "--method", "pcll", status=1).stderr
    assert "everlearn[papers]" in lacking

    cure = everlearn("serve", "no-bot", status=1).stderr.partition("Run: ")[2]
    run(*(word.strip('"') for word in shlex.split(cure, posix=False)), folder=place)
    assert "There is no bot" in everlearn("serve", "no-bot", "--port", "0", status=1).stderr


def test_a_git_url_learns_and_parses(everlearn, place, python):
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for step in (["init"], ["add", "."], ["commit", "--message", "All"]):
        run(*git, *step, folder=place / "clone")
    run(python, "-m", "pip", "uninstall", "--yes", "everlearn", folder=place)
    run(python, "-m", "pip", "install", f"git+{(place / 'clone').as_uri()}", folder=place)
    assert learns_and_parses(everlearn, "from-git") == "book_flight"
