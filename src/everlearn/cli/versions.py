"""Commands about a bot's contents and versions. They load no model."""

from pathlib import Path

import click

from everlearn.bot import Bot
from everlearn.changes import describe_change, history_row
from everlearn.cli import options
from everlearn.cli.output import print_json, print_table, say
from everlearn.words import counted


@click.command()
@options.bot
@options.as_json
def skills(bot: Path, as_json: bool) -> None:
    """List a bot's skills, with their intents and slots."""
    known = Bot.open(bot).skills()
    if as_json:
        for skill in known:
            print_json(skill.to_json())
    else:
        rows = (
            (s.name, ", ".join(s.intents), ", ".join(s.slots), "yes" if s.dialogue else "") for s in known
        )
        print_table(("Skill", "Intents", "Slots", "Replies"), rows)


@click.command()
@options.bot
@options.as_json
def history(bot: Path, as_json: bool) -> None:
    """List a bot's versions, oldest first."""
    opened = Bot(bot)
    versions, current = opened.history(), opened.latest_on_disk()
    if as_json:
        for version in versions:
            print_json(history_row(version, current))
    else:
        rows = (
            ("*" if v.number == current else "", v.number, v.parent, v.created, describe_change(v.change))
            for v in versions
        )
        print_table(("", "Version", "From", "Created", "Change"), rows)


@click.command()
@options.bot
@click.argument(
    "version",
    type=int,
    required=False,
    help="By default, the nearest sound one that the current one came from.",
)
@options.as_json
def rollback(bot: Path, version: int | None, as_json: bool) -> None:
    """Make another version current. No version is deleted."""
    number = Bot(bot).rollback(version).number
    if as_json:
        print_json({"version": number})
    else:
        say(f"Version {number} is current.")


@click.command()
@options.bot
@click.option("--keep", metavar="N", default=1, help="How many stay: the current one, and the newest others.")
@options.as_json
def purge(bot: Path, keep: int, as_json: bool) -> None:
    """Delete old versions for good."""
    opened = Bot(bot)
    deleted = opened.purge(keep)
    if as_json:
        print_json({"version": opened.version, "deleted": deleted})
    else:
        say(f"Deleted {counted(len(deleted), 'version')}. Version {opened.version} is current.")


COMMANDS = (skills, history, rollback, purge)
