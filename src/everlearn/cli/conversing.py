"""Commands that hold a dialogue with a bot."""

import sys
from collections.abc import Iterator
from itertools import batched
from pathlib import Path

import click

from everlearn.bot import Bot
from everlearn.cli import options
from everlearn.cli.output import complain, print_json, say
from everlearn.dialogues import Dialogue, Reply, Table, Turn

_DIALOGUES_AT_ONCE = 64
_TURNS_KEPT = 100


@click.command()
@options.bot
@click.argument("file", type=options.PATH, help='Dialogues in JSON Lines, whose last turns have no "system".')
@options.given_skill
@options.as_json
def reply(bot: Path, file: Path, skill: str | None, as_json: bool) -> None:
    """Answer the last turn of each dialogue, one reply a line."""
    from everlearn.formats.conversations import read_questions

    opened, questions = Bot.open(bot), read_questions(file)
    for chunk in batched(questions, _DIALOGUES_AT_ONCE, strict=False):
        for answer in opened.reply_many(chunk, skill=skill):
            _print_reply(answer, as_json)


@click.command()
@options.bot
@click.option("--kb", metavar="FILE", type=options.PATH, help="The table to talk about: CSV or JSON.")
@options.given_skill
@options.as_json
def chat(bot: Path, kb: Path | None, skill: str | None, as_json: bool) -> None:
    """Talk with a bot. An empty line starts a new dialogue, and Ctrl-D ends the chat."""
    from everlearn.formats.conversations import read_table

    opened, table = Bot.open(bot), Table() if kb is None else read_table(kb)
    opened.reply_many([], skill=skill)  # Any complaint comes before the user has typed.
    turns: list[Turn] = []
    for text in _typed_lines():
        if not text.strip():
            turns = []
            continue
        answer = opened.reply(Dialogue([*turns, Turn(text)], table), skill=skill)
        turns = [*turns, Turn(text, answer.reply)][-_TURNS_KEPT:]
        _print_reply(answer, as_json)
        sys.stdout.flush()


def _typed_lines() -> Iterator[str]:
    if not sys.stdin.isatty():
        yield from sys.stdin
        return
    complain("An empty line starts a new dialogue, and Ctrl-D ends the chat.")
    try:
        while True:
            yield input("> ")
    except EOFError:
        complain("")


def _print_reply(answer: Reply, as_json: bool) -> None:
    if as_json:
        print_json(answer.to_json())
    else:
        say(answer.reply)


COMMANDS = (reply, chat)
