"""Arguments and options that several commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from everlearn.errors import UsageError
from everlearn.formats import Format
from everlearn.formats.columns import Columns

BotPath = Annotated[Path, Argument(metavar="BOT", help="The bot's folder.")]
Paths = Annotated[
    list[Path], Argument(metavar="PATH", help="Files or folders of examples: CSV, Excel, Rasa, JSON, BIO.")
]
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
_COLUMN_OPTIONS = {
    "text_column": "The column of texts, if its name is unusual.",
    "intent_column": "The column of intents.",
    "slots_column": "The column of slots, as JSON or BIO tags.",
    "sheet": "The sheet to read in a workbook.",
}


def takes_columns(command: Callable[..., None]) -> Callable[..., None]:
    """Turn a command's `columns` parameter into one option for each of its fields."""

    @wraps(command)
    def with_options(**given: Any) -> None:
        columns = Columns(*(given.pop(name) for name in _COLUMN_OPTIONS))
        command(columns=columns, **given)

    parameters = dict(inspect.signature(command).parameters)
    template = parameters.pop("columns")
    for name, text in _COLUMN_OPTIONS.items():
        annotation = Annotated[str | None, Option(metavar="NAME", help=text)]
        parameters[name] = template.replace(name=name, default=None, annotation=annotation)
    vars(with_options)["__signature__"] = inspect.Signature(list(parameters.values()))
    with_options.__annotations__ = {name: parameter.annotation for name, parameter in parameters.items()}
    return with_options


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
