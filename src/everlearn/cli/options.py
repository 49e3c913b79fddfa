"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from everlearn.errors import UsageError

BotPath = Annotated[Path, Argument(metavar="BOT", help="The bot's folder.")]
Paths = Annotated[list[Path], Argument(metavar="PATH", help="Files of examples, in JSON Lines.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON Lines.")]
GivenSkill = Annotated[
    str | None, Option(metavar="NAME", help="Answer within this skill. By default the bot works it out.")
]
Model = Annotated[str | None, Option(metavar="ID_OR_DIR", help="The pretrained model to build on.")]
Seed = Annotated[int, Option(metavar="N", help="The same data and seed give the same result.")]
Assignments = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="A setting of the method. May be repeated.")
]


def settings_from(assignments: list[str] | None) -> dict[str, str]:
    settings = {}
    for assignment in assignments or ():
        key, equals, value = assignment.partition("=")
        if not equals:
            raise UsageError(f"--set {assignment} has no value. Write KEY=VALUE, like --set epochs=3.")
        settings[key.strip()] = value.strip()
    return settings
