"""The `everlearn` command: thin calls to `Bot`."""

import logging
import sys

import typer

from everlearn.cli import answering, conversing, demo, research, serving, teaching, versions
from everlearn.cli.output import WarningHandler, complain
from everlearn.errors import EverlearnError

app = typer.Typer(
    help="Teach a bot new intents, slots and dialogues from the new examples alone, and keep what it knew.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in (teaching, answering, conversing, serving, versions, demo, research):
    for command in module.COMMANDS:
        app.command()(command)


def main(arguments: list[str] | None = None) -> None:
    logger, handler = logging.getLogger("everlearn"), WarningHandler()
    logger.addHandler(handler)
    try:
        app(arguments, prog_name="everlearn")
    except (EverlearnError, OSError) as error:
        complain(f"Error: {error}")
        sys.exit(1)
    finally:
        logger.removeHandler(handler)
