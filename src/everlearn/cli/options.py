"""Arguments and options that several commands share."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any, get_args

import click

from everlearn.bot import Bot
from everlearn.catalog import Kind
from everlearn.errors import EverlearnError, UsageError
from everlearn.formats import Format
from everlearn.formats.columns import Columns
from everlearn.method import METHODS

type Decorator = Callable[[Callable[..., None]], Callable[..., None]]
type Completer = Callable[[click.Context, click.Parameter, str], list[str]]

PATH = click.Path(path_type=Path)
# Bash puts a completion on the line unquoted, and a bot's names may come from anyone.
_SAFE_IN_A_SHELL = re.compile(r"[\w./+-]+")
_COLUMN_OPTIONS = {
    "--text-column": "The column of texts, if its name is unusual.",
    "--intent-column": "The column of intents.",
    "--slots-column": "The column of slots, as JSON or BIO tags.",
    "--sheet": "The sheet to read in a workbook.",
}

bot = click.argument("bot", type=PATH, help="The bot's folder.")
paths = click.argument(
    "paths",
    metavar="PATH...",
    nargs=-1,
    required=True,
    type=PATH,
    help="Files or folders of examples: CSV, Excel, Rasa, JSON, BIO.",
)
to = click.option("--to", type=click.Choice(get_args(Format)), default="jsonl", help="The format to write.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")
model = click.option("--model", metavar="ID_OR_DIR", help="The pretrained model to build on.")
seed = click.option("--seed", metavar="N", default=0, help="The same data and seed give the same result.")
assignments = click.option(
    "--set",
    "assignments",
    metavar="KEY=VALUE",
    multiple=True,
    help="A setting of the method. May be repeated.",
)


def completing(names: Iterable[str]) -> Completer:
    return lambda _context, _parameter, typed: [name for name in names if name.startswith(typed)]


def method(text: str, *declarations: str, **particulars: Any) -> Decorator:
    complete = completing(METHODS)
    return click.option(
        "--method", *declarations, metavar="M", help=text, shell_complete=complete, **particulars
    )


def name_of(kind: Kind, text: str, **particulars: Any) -> Decorator:
    """`--skill`, `--intent` or `--slot`, which a shell completes from the bot that was typed before it."""

    def complete(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
        with suppress(EverlearnError, OSError):
            # Click leaves the arguments unread while an option waits for its value.
            skills = Bot(context.params.get("bot") or next(iter(context.args), "")).skills()
            names = {
                name for skill in skills for name in skill.names(kind) if _SAFE_IN_A_SHELL.fullmatch(name)
            }
            return completing(sorted(names))(context, parameter, typed)
        return []

    return click.option(f"--{kind}", metavar="NAME", help=text, shell_complete=complete, **particulars)


given_skill = name_of("skill", "Answer within this skill. By default the bot works it out.")


def columns(command: Callable[..., None]) -> Callable[..., None]:
    """Four options, which reach the command as one `Columns`."""

    @wraps(command)
    def gathered(text_column: str, intent_column: str, slots_column: str, sheet: str, **others: Any) -> None:
        command(columns=Columns(text_column, intent_column, slots_column, sheet), **others)

    for name, text in reversed(_COLUMN_OPTIONS.items()):
        click.option(name, metavar="NAME", help=text)(gathered)
    return gathered


def settings_from(assignments: Sequence[str], option: str = "--set") -> dict[str, str]:
    settings = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise UsageError(f"{option} {assignment} has no value. Write KEY=VALUE, like {option} epochs=3.")
        settings[key.strip()] = value.strip()
    return settings


def format_from(to: Format, as_json: bool) -> Format:
    if as_json and to != "jsonl":
        raise UsageError(f"--json and --to {to} ask for two formats. Keep one.")
    return to
