"""Commands that change what a bot knows."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

import everlearn
from everlearn.bot import DEFAULT_MAX_LOSS, Bot
from everlearn.catalog import KINDS, Kind
from everlearn.cli import options
from everlearn.cli.bars import shown_progress
from everlearn.cli.output import say
from everlearn.cli.reports import print_converted, print_lesson, print_version
from everlearn.formats import Format
from everlearn.formats.columns import Columns
from everlearn.method import DEFAULT_METHODS, METHODS

_DEFAULTS = " or ".join(DEFAULT_METHODS.values())


@click.command()
@options.bot
@options.paths
@options.name_of("skill", "By default, the skill that has a row's intent, or else the file's name.")
@options.method(f"One of {', '.join(METHODS)}, or your own FILE.py. By default {_DEFAULTS}.")
@options.model
@options.seed
@options.assignments
@click.option("--replace", is_flag=True, help="Make this lesson the whole of its skill.")
@click.option(
    "--check",
    metavar="FILE",
    type=options.PATH,
    multiple=True,
    help="Test examples to score before and after. May be repeated.",
)
@click.option(
    "--max-loss",
    metavar="POINTS",
    default=DEFAULT_MAX_LOSS,
    help="Commit nothing if the check falls by more than this.",
)
@click.option("--keep-examples", is_flag=True, help="From now on, keep lessons for `export` and `rebuild`.")
@options.columns
@options.as_json
def learn(
    bot: Path,
    paths: Sequence[Path],
    assignments: Sequence[str],
    check: Sequence[Path],
    as_json: bool,
    **choices: Any,
) -> None:
    """Teach a lesson, creating the bot if it is missing."""
    settings = options.settings_from(assignments)
    try:
        with shown_progress() as progress:
            lesson = Bot(bot).learn(
                paths, settings=settings, check=check or None, progress=progress, **choices
            )
    except everlearn.CheckFailedError as error:
        print_lesson(error.lesson, as_json)
        raise
    print_lesson(lesson, as_json)


@click.command()
@options.bot
@options.name_of("skill", "The skill to forget, or to look in.")
@options.name_of("intent", "The intent to forget.")
@options.name_of("slot", "The slot to forget.")
@options.as_json
def forget(bot: Path, skill: str | None, intent: str | None, slot: str | None, as_json: bool) -> None:
    """Never predict a skill, an intent or a slot again."""
    print_version(Bot(bot).forget(skill=skill, intent=intent, slot=slot), as_json)
    if not as_json:
        say("Older versions still hold it. `everlearn purge` deletes them.")


@click.command()
@options.bot
@click.argument("old", help="A skill, an intent or a slot.")
@click.argument("new", help="Its new name.")
@options.name_of("skill", "The skill that has the intent or slot.")
@click.option("--kind", type=click.Choice(KINDS), help="What OLD is, if it names several things.")
@options.as_json
def rename(bot: Path, old: str, new: str, skill: str | None, kind: Kind | None, as_json: bool) -> None:
    """Rename a skill, an intent or a slot."""
    print_version(Bot(bot).rename(old, new, skill=skill, kind=kind), as_json)


@click.command()
@options.bot
@options.assignments
@click.option(
    "--keep-examples/--no-keep-examples", default=None, help="Start keeping examples, or drop them."
)
@click.option("--model", metavar="DIR", type=options.PATH, help="Where the base model's folder now is.")
@options.as_json
def configure(
    bot: Path, assignments: Sequence[str], keep_examples: bool | None, model: Path | None, as_json: bool
) -> None:
    """Change a lasting setting, like --set refusal=0.7."""
    print_version(
        Bot(bot).configure(options.settings_from(assignments), keep_examples=keep_examples, model=model),
        as_json,
    )


@click.command()
@options.bot
@options.method("By default, the one that the bot has.")
@options.model
@options.seed
@options.assignments
@options.as_json
def rebuild(
    bot: Path, method: str | None, model: str | None, seed: int, assignments: Sequence[str], as_json: bool
) -> None:
    """Learn the kept examples from nothing, as a new version."""
    with shown_progress() as progress:
        lesson = Bot(bot).rebuild(
            method=method,
            model=model,
            seed=seed,
            settings=options.settings_from(assignments),
            progress=progress,
        )
    print_lesson(lesson, as_json)


@click.command()
@options.paths
@options.to
@options.columns
@options.as_json
def convert(paths: Sequence[Path], to: Format, columns: Columns, as_json: bool) -> None:
    """Print examples in another format, and say what it cannot hold."""
    print_converted(everlearn.convert(paths, options.format_from(to, as_json), columns=columns))


@click.command()
@options.bot
@options.to
@options.name_of("skill", "By default, every skill.")
@options.as_json
def export(bot: Path, to: Format, skill: str | None, as_json: bool) -> None:
    """Print the examples that a bot has kept."""
    print_converted(Bot.open(bot).export(options.format_from(to, as_json), skill=skill))


COMMANDS = (learn, forget, rename, configure, rebuild, convert, export)
