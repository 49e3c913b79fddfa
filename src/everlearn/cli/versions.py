"""Commands about a bot's contents and versions. They load no model."""

from typing import Annotated

from typer import Argument, Option

from everlearn.bot import Bot
from everlearn.changes import describe_change, history_row
from everlearn.cli.options import AsJson, BotPath
from everlearn.cli.output import print_json, print_table, say
from everlearn.words import counted


def skills(bot: BotPath, as_json: AsJson = False) -> None:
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


def history(bot: BotPath, as_json: AsJson = False) -> None:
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


def rollback(
    bot: BotPath,
    version: Annotated[
        int | None, Argument(help="By default, the nearest sound one that the current one came from.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Make another version current. No version is deleted."""
    number = Bot(bot).rollback(version).number
    if as_json:
        print_json({"version": number})
    else:
        say(f"Version {number} is current.")


def purge(
    bot: BotPath,
    keep: Annotated[
        int, Option(metavar="N", help="How many stay: the current one, and the newest others.")
    ] = 1,
    as_json: AsJson = False,
) -> None:
    """Delete old versions for good."""
    opened = Bot(bot)
    deleted = opened.purge(keep)
    if as_json:
        print_json({"version": opened.version, "deleted": deleted})
    else:
        say(f"Deleted {counted(len(deleted), 'version')}. Version {opened.version} is current.")


COMMANDS = (skills, history, rollback, purge)
