import json
import shutil

import pytest
from hypothesis import settings

from everlearn import Bot
from everlearn.cli import main
from tests.toys import CARDS, QUICK, TRAVEL, save_causal_model

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Keep prepared encoders out of the user's cache, but go on using the hub's downloads."""
    from huggingface_hub.constants import HF_HOME

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", HF_HOME)
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def tiny_gpt(tmp_path_factory):
    return save_causal_model(tmp_path_factory.mktemp("gpt"), "gpt2")


@pytest.fixture(scope="session")
def two_skills(tmp_path_factory, tiny_gpt):
    """A PCLL bot that has learned travel, then cards. Tests that change a bot take a copy."""
    bot = Bot(tmp_path_factory.mktemp("bots") / "two")
    bot.learn(TRAVEL, skill="travel", method="pcll", model=tiny_gpt, settings=QUICK)
    bot.learn(CARDS, skill="cards", settings=QUICK)
    return Bot.open(bot.path)


@pytest.fixture
def bot(two_skills, tmp_path):
    return Bot.open(shutil.copytree(two_skills.path, tmp_path / "bot"))


class Outcome:
    def __init__(self, status, out, err):
        self.status, self.out, self.err = status, out, err

    @property
    def rows(self):
        assert self.status == 0, self.err
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def cli(capsys):
    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit_:
            main([str(argument) for argument in arguments])
        return Outcome(exit_.value.code, *capsys.readouterr())

    return run
