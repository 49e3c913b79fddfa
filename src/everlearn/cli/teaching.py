"""Commands that change what a bot knows."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import everlearn
from everlearn.bot import DEFAULT_MAX_LOSS, Bot
from everlearn.catalog import Kind
from everlearn.cli.bars import shown_progress
from everlearn.cli.options import (
    AsJson,
    Assignments,
    BotPath,
    Model,
    Paths,
    Seed,
    To,
    format_from,
    settings_from,
    takes_columns,
)
from everlearn.cli.output import say
from everlearn.cli.reports import print_converted, print_lesson, print_version
from everlearn.formats.columns import USUAL, Columns
from everlearn.method import DEFAULT_METHODS, METHODS


@takes_columns
def learn(
    bot: BotPath,
    paths: Paths,
    skill: Annotated[
        str | None,
        Option(
            metavar="NAME", help="By default, the skill that has a row's intent, or else the file's name."
        ),
    ] = None,
    method: Annotated[
        str | None,
        Option(
            metavar="M",
            help=f"One of {', '.join(METHODS)}, or your own FILE.py. "
            f"By default {' or '.join(DEFAULT_METHODS.values())}.",
        ),
    ] = None,
    model: Model = None,
    seed: Seed = 0,
    assignments: Assignments = None,
    replace: Annotated[bool, Option("--replace", help="Make this lesson the whole of its skill.")] = False,
    check: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="Test examples to score before and after. May be repeated."),
    ] = None,
    max_loss: Annotated[
        float, Option(metavar="POINTS", help="Commit nothing if the check falls by more than this.")
    ] = DEFAULT_MAX_LOSS,
    keep_examples: Annotated[
        bool, Option("--keep-examples", help="From now on, keep every lesson for `export` and `rebuild`.")
    ] = False,
    columns: Columns = USUAL,
    as_json: AsJson = False,
) -> None:
    """Teach a lesson, creating the bot if it is missing."""
    try:
        with shown_progress() as progress:
            lesson = Bot(bot).learn(
                paths,
                skill=skill,
                method=method,
                model=model,
                seed=seed,
                settings=settings_from(assignments),
                replace=replace,
                check=check or None,
                max_loss=max_loss,
                columns=columns,
                keep_examples=keep_examples,
                progress=progress,
            )
    except everlearn.CheckFailedError as error:
        print_lesson(error.lesson, as_json)
        raise
    print_lesson(lesson, as_json)


def forget(
    bot: BotPath,
    skill: Annotated[str | None, Option(metavar="NAME", help="The skill to forget, or to look in.")] = None,
    intent: Annotated[str | None, Option(metavar="NAME", help="The intent to forget.")] = None,
    slot: Annotated[str | None, Option(metavar="NAME", help="The slot to forget.")] = None,
    as_json: AsJson = False,
) -> None:
    """Never predict a skill, an intent or a slot again."""
    print_version(Bot(bot).forget(skill=skill, intent=intent, slot=slot), as_json)
    if not as_json:
        say("Older versions still hold it. `everlearn purge` deletes them.")


def rename(
    bot: BotPath,
    old: Annotated[str, Argument(help="A skill, an intent or a slot.")],
    new: Annotated[str, Argument(help="Its new name.")],
    skill: Annotated[
        str | None, Option(metavar="NAME", help="The skill that has the intent or slot.")
    ] = None,
    kind: Annotated[Kind | None, Option(help="What OLD is, if it names several things.")] = None,
    as_json: AsJson = False,
) -> None:
    """Rename a skill, an intent or a slot."""
    print_version(Bot(bot).rename(old, new, skill=skill, kind=kind), as_json)


def configure(
    bot: BotPath,
    assignments: Assignments = None,
    keep_examples: Annotated[
        bool | None, Option(help="Start keeping examples, or drop the kept ones.")
    ] = None,
    model: Annotated[Path | None, Option(metavar="DIR", help="Where the base model's folder now is.")] = None,
    as_json: AsJson = False,
) -> None:
    """Change a lasting setting, like --set refusal=0.7."""
    print_version(
        Bot(bot).configure(settings_from(assignments), keep_examples=keep_examples, model=model), as_json
    )


def rebuild(
    bot: BotPath,
    method: Annotated[str | None, Option(metavar="M", help="By default, the one that the bot has.")] = None,
    model: Model = None,
    seed: Seed = 0,
    assignments: Assignments = None,
    as_json: AsJson = False,
) -> None:
    """Learn the kept examples from nothing, as a new version."""
    with shown_progress() as progress:
        lesson = Bot(bot).rebuild(
            method=method, model=model, seed=seed, settings=settings_from(assignments), progress=progress
        )
    print_lesson(lesson, as_json)


@takes_columns
def convert(
    paths: Paths,
    to: To = "jsonl",
    columns: Columns = USUAL,
    as_json: AsJson = False,
) -> None:
    """Print examples in another format, and say what it cannot hold."""
    print_converted(everlearn.convert(paths, format_from(to, as_json), columns=columns))


def export(
    bot: BotPath,
    to: To = "jsonl",
    skill: Annotated[str | None, Option(metavar="NAME", help="By default, every skill.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print the examples that a bot has kept."""
    print_converted(Bot.open(bot).export(format_from(to, as_json), skill=skill))


COMMANDS = (learn, forget, rename, configure, rebuild, convert, export)
