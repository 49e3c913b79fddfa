"""Commands that change what a bot knows."""

from typing import Annotated

from typer import Option

from everlearn.bot import Bot
from everlearn.cli.bars import shown_progress
from everlearn.cli.options import AsJson, Assignments, BotPath, Model, Paths, Seed, settings_from
from everlearn.cli.output import counted, print_json, say
from everlearn.method import DEFAULT_METHOD, METHODS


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
        str | None, Option(metavar="M", help=f"One of {', '.join(METHODS)}. A new bot's is {DEFAULT_METHOD}.")
    ] = None,
    model: Model = None,
    seed: Seed = 0,
    assignments: Assignments = None,
    replace: Annotated[bool, Option("--replace", help="Make this lesson the whole of its skill.")] = False,
    as_json: AsJson = False,
) -> None:
    """Teach a lesson, creating the bot if it is missing."""
    with shown_progress() as progress:
        lesson = Bot(bot).learn(
            paths,
            skill=skill,
            method=method,
            model=model,
            seed=seed,
            settings=settings_from(assignments),
            replace=replace,
            progress=progress,
        )
    if as_json:
        print_json(lesson.to_json())
        return
    taught = ", ".join(f"{counted(count, 'example')} of {name}" for name, count in lesson.skills.items())
    say(f"Version {lesson.version}: learned {taught} by {lesson.method} in {lesson.seconds:.1f} s.")
