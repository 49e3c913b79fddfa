"""The command that shows a method at work."""

from collections.abc import Sequence
from pathlib import Path

import click

from everlearn.bot import Bot
from everlearn.cli import options
from everlearn.cli.answering import describe
from everlearn.cli.bars import shown_progress
from everlearn.cli.output import print_json, print_table, say
from everlearn.method import DEFAULT_METHODS, ROLES, role_of


@click.command()
@options.method("The way to learn.", default=DEFAULT_METHODS["understanding"])
@options.model
@options.assignments
@click.option("--copy-to", metavar="DIR", type=options.PATH, help="Only copy its files to a new folder.")
@options.as_json
def demo(
    method: str, model: str | None, assignments: Sequence[str], copy_to: Path | None, as_json: bool
) -> None:
    """Teach four skills in turn, and show that the first survives."""
    import tempfile

    from everlearn.demo import SKILLS, UTTERANCES, chat, copy_files, teach_dialogues, teach_in_turn
    from everlearn.own_methods import method_named

    if copy_to:
        for path in copy_files(copy_to):
            print_json({"file": str(path)}) if as_json else say(str(path))
        return
    method = method_named(method)
    methods = DEFAULT_METHODS | {role_of(method): method}
    settings = {role: options.settings_from(assignments) if role == role_of(method) else {} for role in ROLES}
    with tempfile.TemporaryDirectory() as folder:
        bot = Bot(Path(folder) / "bot")
        with shown_progress() as progress:
            lessons = teach_in_turn(bot, methods["understanding"], model, settings["understanding"], progress)
            dialogues = teach_dialogues(bot, methods["dialogue"], settings["dialogue"], progress)
        turns = chat(bot)
        if as_json:
            for lesson in lessons:
                print_json(vars(lesson))
            print_json(vars(dialogues) | {"turns": [{"user": t.user, "system": t.system} for t in turns]})
            return
        say(f"Accuracy on unseen examples, by {methods['understanding']}. Each lesson read only its file.")
        say()
        print_table(
            ("After learning", *SKILLS, "Seconds"),
            (
                (lesson.skill, *map(lesson.accuracy.get, SKILLS), lesson.seconds)
                for lesson in [*lessons, dialogues]
            ),
        )
        say()
        for result in bot.parse_many(UTTERANCES):
            say(describe(result))
        say()
        say(f"dining is a dialogue skill, by {methods['dialogue']}. Over a table that it has never seen:")
        for turn in turns:
            say(f"> {turn.user}")
            say(turn.system or "")


COMMANDS = (demo,)
