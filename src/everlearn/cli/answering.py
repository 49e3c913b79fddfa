"""Commands that ask a bot for something."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from everlearn.bot import Bot
from everlearn.cli.bars import shown_progress
from everlearn.cli.options import AsJson, BotPath, GivenSkill, Paths, Seed, takes_columns
from everlearn.cli.output import print_json, print_table, say
from everlearn.cli.reports import describe_scores
from everlearn.errors import UsageError
from everlearn.examples import Parse, Slot, SlotValue
from everlearn.formats.columns import USUAL, Columns
from everlearn.formats.text import read_lines
from everlearn.words import counted

_OUT_OF_SCOPE = "(out of scope)"


def parse(
    bot: BotPath,
    texts: Annotated[list[str] | None, Argument(metavar="TEXT", help="Utterances.")] = None,
    file: Annotated[
        Path | None, Option("--file", metavar="FILE", help="A file of one utterance a line.")
    ] = None,
    skill: GivenSkill = None,
    as_json: AsJson = False,
) -> None:
    """Find the intent and slots of utterances, one result a line."""
    opened = Bot.open(bot)
    if not texts and file is None:
        raise UsageError("There is nothing to parse. Give an utterance in quotes, or --file.")
    for result in opened.parse_stream(chain(texts or (), read_lines(file) if file else ()), skill=skill):
        if as_json:
            print_json(result.to_json())
        else:
            say(describe(result))


def describe(result: Parse) -> str:
    meaning = f"{result.skill}/{result.intent} ({result.confidence:.2f})" if result.intent else result.skill
    return f"{result.text} -> {meaning or _OUT_OF_SCOPE} {_slots(result.text, result.slots)}".rstrip()


def _slots(text: str, slots: Sequence[Slot | SlotValue]) -> str:
    def named(slot: Slot | SlotValue) -> str:
        return slot.name + (f":{slot.role}" if slot.role else "") + (f"#{slot.group}" if slot.group else "")

    return " ".join(f"{named(slot)}={slot.value or text[slot.start : slot.end]!r}" for slot in slots)


@takes_columns
def evaluate(
    bot: BotPath,
    paths: Paths,
    skill: GivenSkill = None,
    html: Annotated[
        Path | None, Option(metavar="FILE", help="Also write a page with every confusion and mistake.")
    ] = None,
    columns: Columns = USUAL,
    as_json: AsJson = False,
) -> None:
    """Score a bot on examples: overall, by intent and by slot."""
    if html and (html.is_dir() or not html.parent.is_dir() or html.resolve() in map(Path.resolve, paths)):
        raise UsageError(f"Cannot write the page to {html}. Give a new file in a folder that exists.")
    with shown_progress() as progress:
        evaluation = Bot.open(bot).evaluate(paths, skill=skill, columns=columns, progress=progress)
    if html:
        from everlearn.evaluation_page import evaluation_page

        html.write_text(evaluation_page(evaluation), encoding="utf-8", errors="replace")
    if as_json:
        print_json(evaluation.to_json())
        return
    for kind, tallies in (("Intent", evaluation.intents), ("Slot", evaluation.slots)):
        if tallies:
            rows = ((name, t.expected, t.precision, t.recall, t.f1) for name, t in tallies.items())
            print_table((kind, "Examples", "Precision", "Recall", "F1"), rows)
            say()
    if evaluation.confusions:
        print_table(
            ("Expected", "Predicted", "Times", "For example"),
            (
                (c.expected or _OUT_OF_SCOPE, c.predicted or _OUT_OF_SCOPE, c.count, c.example[:200])
                for c in evaluation.confusions
            ),
        )
        say()
    sizes = {"example": evaluation.examples, "turn": evaluation.replies.turns if evaluation.replies else 0}
    tested = " and ".join(counted(size, noun) for noun, size in sizes.items() if size)
    say(f"{tested or 'No answered turn'}: {describe_scores(evaluation.scores())}.")


def sample(
    bot: BotPath,
    skill: Annotated[str, Option(metavar="NAME", help="The skill to write examples of.")],
    count: Annotated[int, Option("-n", metavar="N", min=1, max=100_000, help="How many to write.")] = 10,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Print examples that a pcll bot writes itself."""
    for example in Bot.open(bot).sample(skill, count, seed=seed):
        if as_json:
            print_json(example.to_json())
        else:
            intent = _OUT_OF_SCOPE if example.out_of_scope else example.intent
            labels = (intent, _slots(example.text, example.slots or ()))
            say(f"{example.text} -> {' '.join(filter(None, labels)) or '(no slots)'}")


COMMANDS = (parse, evaluate, sample)
