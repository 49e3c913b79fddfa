"""Commands that show a method at work."""

import sys
import tempfile
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from everlearn.cli.answering import describe
from everlearn.cli.bars import shown_progress
from everlearn.cli.options import AsJson, Assignments, Model, Seed, settings_from
from everlearn.cli.output import print_json, print_table, say
from everlearn.method import DEFAULT_METHODS, ROLES, role_of


def demo(
    method: Annotated[str, Option(metavar="M", help="The way to learn.")] = DEFAULT_METHODS["understanding"],
    model: Model = None,
    assignments: Assignments = None,
    as_json: AsJson = False,
) -> None:
    """Teach three skills and a dialogue skill in turn, and show that the first survives."""
    from everlearn.bot import Bot
    from everlearn.demo import SKILLS, UTTERANCES, chat, teach_dialogues, teach_in_turn

    methods = DEFAULT_METHODS | {role_of(method): method}
    settings = {role: settings_from(assignments) if role == role_of(method) else {} for role in ROLES}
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


def bench(
    stream: Annotated[str, Argument(help="intents, slots, dialogue, banking-classes or clinc-classes.")],
    methods: Annotated[list[str], Option("--method", metavar="M", help="A method to run. May be repeated.")],
    orders: Annotated[
        list[int] | None, Option("--order", metavar="N", help="1 (the default) to 6. May be repeated.")
    ] = None,
    size: Annotated[Literal["small", "medium", "full"], Option(help="full is the paper's data.")] = "small",
    data_dir: Annotated[
        Path | None, Option(metavar="DIR", help="The corpora's folder. By default they are downloaded.")
    ] = None,
    out: Annotated[Path, Option(metavar="DIR", help="Where runs are kept, and resumed from.")] = Path("runs"),
    model: Model = None,
    seed: Seed = 0,
    assignments: Assignments = None,
    split: Annotated[Literal["test", "valid"], Option(help="Choose settings on valid.")] = "test",
    decoding: Annotated[
        Literal["free", "constrained"], Option(help="free is the paper's way, and constrained a bot's.")
    ] = "free",
    as_json: AsJson = False,
) -> None:
    """Score methods on a stream of public corpora."""
    from everlearn.benchmarks.runner import Run, run_benchmark

    runs = [
        Run(stream, method, order, size, seed, model, settings_from(assignments), split, decoding)
        for method in methods
        for order in orders or [1]
    ]
    for run in runs:
        with shown_progress() as progress:
            result = run_benchmark(run, out, data_dir, progress)
        if as_json:
            print_json(result)
        else:
            _print_result(result)
        sys.stdout.flush()


def _print_result(result: dict[str, Any]) -> None:
    say("{method} on {stream}, order {order}, {size}, {decoding} decoding, {split} rows".format(**result))
    say()
    rows = ((skill, *row) for skill, row in zip(result["skills"], result["matrix"], strict=True))
    print_table(("After learning", *result["skills"]), rows)
    say()
    say("Score {score}, LCA {lca}, forgetting {forgetting}, in {seconds:.0f} s.".format(**result))
    if "bleu" in result:
        say("The scores are macro entity F1. Micro {entity_f1_micro}, and BLEU {bleu}.".format(**result))
        say("Read the limits of this data in docs/benchmarks.md before you compare it with a paper.")
    if "span_f1" in result:
        say("Span F1 {span_f1}, and {macro_f1} as a mean over slot names.".format(**result))
    say()


COMMANDS = (demo, bench)
