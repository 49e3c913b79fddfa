"""The command that serves a bot over HTTP."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from everlearn.bot import Bot
from everlearn.cli import options
from everlearn.cli.output import complain
from everlearn.errors import UsageError, import_extra


@click.command()
@options.bot
@click.option("--host", metavar="ADDRESS", default="127.0.0.1", help="Any but loopback needs a token.")
@click.option("--port", metavar="N", type=click.IntRange(0, 65535), default=5005, help="0 takes a free one.")
@click.option("--token", metavar="T", envvar="EVERLEARN_TOKEN", show_envvar=True, help="The clients' secret.")
@click.option(
    "--inbox",
    metavar="N",
    type=click.IntRange(0, 2000),
    default=0,
    help="Keep up to N refused and unsure utterances, in memory.",
)
@click.option(
    "--workers", metavar="N", type=click.IntRange(1), default=2, help="The most that answer at once."
)
@click.option("--create", is_flag=True, help="Start an empty bot if there is none.")
@click.option("--duckling", metavar="URL", help="A Duckling server whose entities join the bot's.")
@click.option("--duckling-locale", "locale", metavar="LOCALE", help="Like en_GB.")
@click.option("--duckling-timezone", "timezone", metavar="ZONE", help="Like Europe/Oslo.")
@click.option(
    "--duckling-dimension", "dimensions", metavar="NAME", multiple=True, help="Like time. May be repeated."
)
def serve(
    bot: Path,
    create: bool,
    duckling: str | None,
    locale: str | None,
    timezone: str | None,
    dimensions: Sequence[str],
    **listening: Any,
) -> None:
    """Answer as a Rasa NLU server does, with a teaching console."""
    from everlearn.server.options import DucklingOptions, Options

    if duckling is None and (locale or timezone or dimensions):
        raise UsageError("Duckling's options need its server. Give --duckling URL.")
    running = import_extra("everlearn.server.running", "server")
    if create:
        Bot.open(bot, create=True)
    dates = None if duckling is None else DucklingOptions(duckling, locale, timezone, dimensions)
    running.serve(bot, Options(duckling=dates, **listening), lambda url: complain(f"Serving {bot} at {url}"))


COMMANDS = (serve,)
