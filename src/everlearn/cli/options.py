"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from everlearn.errors import UsageError
from everlearn.formats.writers import Format

BotPath = Annotated[Path, Argument(metavar="BOT", help="The bot's folder.")]
Paths = Annotated[
    list[Path], Argument(metavar="PATH", help="Files or folders of examples: CSV, Excel, Rasa, JSON, BIO.")
]
TextColumn = Annotated[
    str | None, Option(metavar="NAME", help="The column of texts, if its name is unusual.")
]
IntentColumn = Annotated[str | None, Option(metavar="NAME", help="The column of intents.")]
SlotsColumn = Annotated[str | None, Option(metavar="NAME", help="The column of slots, as JSON or BIO tags.")]
Sheet = Annotated[str | None, Option(metavar="NAME", help="The sheet to read in a workbook.")]
To = Annotated[Format, Option(help="The format to write.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON Lines.")]
GivenSkill = Annotated[
    str | None, Option(metavar="NAME", help="Answer within this skill. By default the bot works it out.")
]
Model = Annotated[str | None, Option(metavar="ID_OR_DIR", help="The pretrained model to build on.")]
Seed = Annotated[int, Option(metavar="N", help="The same data and seed give the same result.")]
Assignments = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="A setting of the method. May be repeated.")
]


def settings_from(assignments: list[str] | None, option: str = "--set") -> dict[str, str]:
    settings = {}
    for assignment in assignments or ():
        key, equals, value = assignment.partition("=")
        if not equals:
            raise UsageError(f"{option} {assignment} has no value. Write KEY=VALUE, like {option} epochs=3.")
        settings[key.strip()] = value.strip()
    return settings


def format_from(to: Format, as_json: bool) -> Format:
    if as_json and to != "jsonl":
        raise UsageError(f"--json and --to {to} ask for two formats. Keep one.")
    return to
