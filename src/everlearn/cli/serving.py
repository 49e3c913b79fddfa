"""The command that serves a bot over HTTP."""

from typing import Annotated

from typer import Option

from everlearn.bot import Bot
from everlearn.cli.options import BotPath
from everlearn.cli.output import complain
from everlearn.errors import UsageError, import_extra


def serve(
    bot: BotPath,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Any but a loopback address needs a token.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 takes any free port.")] = 5005,
    token: Annotated[
        str | None, Option(metavar="T", envvar="EVERLEARN_TOKEN", help="The secret that clients must send.")
    ] = None,
    inbox: Annotated[
        int,
        Option(metavar="N", min=0, max=2000, help="Keep up to N refused and unsure utterances, in memory."),
    ] = 0,
    workers: Annotated[int, Option(metavar="N", min=1, help="The most processes that answer at once.")] = 2,
    create: Annotated[bool, Option("--create", help="Start an empty bot if there is none.")] = False,
    duckling: Annotated[
        str | None, Option(metavar="URL", help="A Duckling server whose entities join the bot's.")
    ] = None,
    duckling_locale: Annotated[str | None, Option(metavar="LOCALE", help="Like en_GB.")] = None,
    duckling_timezone: Annotated[str | None, Option(metavar="ZONE", help="Like Europe/Oslo.")] = None,
    duckling_dimension: Annotated[
        list[str] | None, Option(metavar="NAME", help="Like time. May be repeated. By default all.")
    ] = None,
) -> None:
    """Answer as a Rasa NLU server does, with a console for teaching the bot."""
    from everlearn.server.options import DucklingOptions, Options

    if duckling is None and (duckling_locale or duckling_timezone or duckling_dimension):
        raise UsageError("Duckling's options need its server. Give --duckling URL.")
    running = import_extra("everlearn.server.running", "server")
    if create:
        Bot.open(bot, create=True)
    dates = (
        None
        if duckling is None
        else DucklingOptions(duckling, duckling_locale, duckling_timezone, duckling_dimension or ())
    )
    options = Options(host, port, token, workers, inbox, dates)
    running.serve(bot, options, lambda url: complain(f"Serving {bot} at {url}"))


COMMANDS = (serve,)
