"""Commands that ask a bot for something."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import click

from everlearn.bot import Bot
from everlearn.cli import options
from everlearn.cli.bars import shown_progress
from everlearn.cli.output import print_json, print_table, say
from everlearn.cli.reports import describe_scores
from everlearn.errors import UsageError
from everlearn.examples import Parse, Slot, SlotValue
from everlearn.formats.columns import Columns
from everlearn.formats.text import read_lines
from everlearn.words import counted

_OUT_OF_SCOPE = "(out of scope)"


@click.command()
@options.bot
@click.argument("texts", metavar="[TEXT]...", nargs=-1, help="Utterances.")
@click.option("--file", metavar="FILE", type=options.PATH, help="A file of one utterance a line.")
@options.given_skill
@options.as_json
def parse(bot: Path, texts: Sequence[str], file: Path | None, skill: str | None, as_json: bool) -> None:
    """Find the intent and slots of utterances, one result a line."""
    opened = Bot.open(bot)
    if not texts and file is None:
        raise UsageError("There is nothing to parse. Give an utterance in quotes, or --file.")
    for result in opened.parse_stream(chain(texts, read_lines(file) if file else ()), skill=skill):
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


@click.command()
@options.bot
@options.paths
@options.given_skill
@click.option("--html", metavar="FILE", type=options.PATH, help="Also write a page with every mistake.")
@options.columns
@options.as_json
def evaluate(
    bot: Path, paths: Sequence[Path], skill: str | None, html: Path | None, columns: Columns, as_json: bool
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


@click.command()
@options.bot
@options.name_of("skill", "The skill to write examples of.", required=True)
@click.option("-n", "count", metavar="N", type=click.IntRange(1, 100_000), default=10, help="How many.")
@options.seed
@options.as_json
def sample(bot: Path, skill: str, count: int, seed: int, as_json: bool) -> None:
    """Print examples that a pcll bot writes itself."""
    for example in Bot.open(bot).sample(skill, count, seed=seed):
        if as_json:
            print_json(example.to_json())
        else:
            intent = _OUT_OF_SCOPE if example.out_of_scope else example.intent
            labels = (intent, _slots(example.text, example.slots or ()))
            say(f"{example.text} -> {' '.join(filter(None, labels)) or '(no slots)'}")


COMMANDS = (parse, evaluate, sample)
