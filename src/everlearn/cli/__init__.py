"""The `everlearn` command: thin calls to `Bot`."""

import io
import logging
import sys

import click

from everlearn.cli import answering, conversing, demo, research, serving, teaching, versions
from everlearn.cli.output import WarningHandler, complain
from everlearn.errors import EverlearnError

_INTERRUPTED = 130
_MODULES = (demo, teaching, answering, conversing, serving, versions, research)


class _Commands(click.Group):
    def list_commands(self, context: click.Context) -> list[str]:
        """By topic, and not by the alphabet."""
        return list(self.commands)

    def invoke(self, context: click.Context) -> None:
        try:
            super().invoke(context)
        except KeyboardInterrupt:
            context.exit(_INTERRUPTED)


def _show_completion(context: click.Context, _: click.Parameter, shell: str | None) -> None:
    if shell and not context.resilient_parsing:
        from click.shell_completion import shell_complete

        context.exit(shell_complete(commands, {}, "everlearn", "_EVERLEARN_COMPLETE", f"{shell}_source"))


@click.group(
    cls=_Commands,
    commands=[command for module in _MODULES for command in module.COMMANDS],
    context_settings={"show_default": True, "max_content_width": 110},
)
@click.option(
    "--show-completion",
    type=click.Choice(["bash", "zsh", "fish", "powershell"]),
    callback=_show_completion,
    expose_value=False,
    help="Print the script that completes commands, files and names in a shell.",
)
@click.version_option(package_name="everlearn")
def commands() -> None:
    """Teach a bot new intents, slots and dialogues from the new examples alone, and keep what it knew."""


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A pipe on Windows cannot spell every character.
        sys.stdout.reconfigure(errors="backslashreplace")
    logger, handler = logging.getLogger("everlearn"), WarningHandler()
    logger.addHandler(handler)
    try:
        # On Windows, Click would take the "?" of an utterance for a wildcard.
        commands(arguments, prog_name="everlearn", windows_expand_args=False)
    except (EverlearnError, OSError) as error:
        complain(f"Error: {error}")
        sys.exit(1)
    finally:
        logger.removeHandler(handler)
