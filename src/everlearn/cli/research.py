"""Commands that run benchmarks, and report on them."""

import sys
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any, Literal

import click

from everlearn.cli import options
from everlearn.cli.bars import Lines, shown_progress
from everlearn.cli.output import complain, print_file, print_json, print_table, say
from everlearn.errors import UsageError, import_extra
from everlearn.progress import CHECKPOINT_SECONDS

_STREAMS = ("intents", "slots", "dialogue", "banking-classes", "clinc-classes")


@click.command()
@click.argument(
    "stream",
    shell_complete=options.completing(_STREAMS),
    help=f"{', '.join(_STREAMS)}, or your own FILE.yml.",
)
@options.method("A method, or your own FILE.py. May be repeated.", "methods", multiple=True, required=True)
@click.option("--order", "orders", metavar="N", multiple=True, default=[1], help="1 to 6. May be repeated.")
@click.option(
    "--size",
    type=click.Choice(["small", "medium", "full"]),
    default="small",
    help="full is the paper's data.",
)
@click.option(
    "--data-dir", metavar="DIR", type=options.PATH, help="The corpora. By default they are downloaded."
)
@click.option(
    "--out", metavar="DIR", type=options.PATH, default="runs", help="Where runs are kept and resumed."
)
@options.model
@click.option("--seed", "seeds", metavar="N", multiple=True, default=[0], help="May be repeated.")
@options.assignments
@click.option(
    "--vary",
    "varied",
    metavar="KEY=A,B",
    multiple=True,
    help="Run with each of a setting's values. May be repeated.",
)
@click.option(
    "--split", type=click.Choice(["test", "valid"]), default="test", help="Choose settings on valid."
)
@click.option(
    "--decoding",
    type=click.Choice(["free", "constrained"]),
    default="free",
    help="free is the paper's way, and constrained a bot's.",
)
@click.option("--jobs", metavar="N", type=click.IntRange(1), help="Runs at once. By default, as many as fit.")
@click.option("--cluster", metavar="ADDRESS", help="A Dask scheduler to run on.")
@click.option(
    "--checkpoint-seconds",
    metavar="S",
    type=click.FloatRange(0),
    default=CHECKPOINT_SECONDS,
    help="How often a lesson keeps its state.",
)
@options.as_json
def bench(
    stream: str,
    methods: Sequence[str],
    orders: Sequence[int],
    size: str,
    data_dir: Path | None,
    out: Path,
    model: str | None,
    seeds: Sequence[int],
    assignments: Sequence[str],
    varied: Sequence[str],
    split: Literal["test", "valid"],
    decoding: Literal["free", "constrained"],
    jobs: int | None,
    cluster: str | None,
    checkpoint_seconds: float,
    as_json: bool,
) -> None:
    """Score methods on a stream of skills. Each method, order, seed and varied setting is one run."""
    runner = import_extra("everlearn.benchmarks.runner", "bench")
    from everlearn.benchmarks.runs import Run
    from everlearn.benchmarks.streams import is_own
    from everlearn.own_methods import is_file_name
    from everlearn.training.team import joined_team

    # Workers may be in another folder.
    stream = _absolute(stream) if is_own(stream) else stream
    methods = [_absolute(method) if is_file_name(method) else method for method in methods]
    model = _absolute(model) if model and Path(model).is_dir() else model
    grid = product(methods, _each_setting(assignments, varied), orders, seeds)
    every = (Run(stream, m, order, size, seed, model, own, split, decoding) for m, own, order, seed in grid)
    runs = list({run.name: run for run in every}.values())

    def in_turn() -> Iterator[dict[str, Any]]:
        for run in runs:
            with shown_progress() as progress:
                result = runner.run_benchmark(run, out, data_dir, progress, checkpoint_seconds)
            yield result

    team = joined_team()
    if team.size > 1 and (cluster or jobs):
        raise UsageError("Under `accelerate launch`, runs go in turn. Leave out --cluster and --jobs.")
    results = in_turn()
    if team.size == 1 and (cluster or (len(runs) > 1 and jobs != 1)):
        results = import_extra("everlearn.benchmarks.grid", "bench").run_grid(
            runs, out, data_dir, checkpoint_seconds, jobs=jobs, cluster=cluster, progress_for=Lines
        )
    for result in results:
        if not team.rank:
            (print_json if as_json else _print_result)(result)
            sys.stdout.flush()


def _absolute(path: str) -> str:
    return str(Path(path).expanduser().resolve())


def _each_setting(assignments: Sequence[str], varied: Sequence[str]) -> list[dict[str, str]]:
    fixed, choices = options.settings_from(assignments), options.settings_from(varied, "--vary")
    if len(choices) < len(varied) or fixed.keys() & choices.keys():
        raise UsageError("A varied setting is given twice. Give it once, like --vary gamma=0.1,0.5.")
    combinations = product(*(map(str.strip, values.split(",")) for values in choices.values()))
    return [fixed | dict(zip(choices, values, strict=True)) for values in combinations]


def _print_result(result: dict[str, Any]) -> None:
    given = "".join(f", {key}={value}" for key, value in result.get("set", {}).items())
    title = "{method} on {stream}, order {order}, seed {seed}, {size}, {decoding} decoding, {split} rows"
    say(title.format(**result) + given)
    say()
    rows = zip(result["skills"], result["matrix"], strict=True)
    print_table(("After learning", *result["skills"]), ((s, *row) for s, row in rows if row[0] is not None))
    say()
    say("Score {score}, LCA {lca}, forgetting {forgetting}, in {seconds:.0f} s.".format(**result))
    if "bleu" in result:
        say("The scores are macro entity F1. Micro {entity_f1_micro}, and BLEU {bleu}.".format(**result))
    if result["stream"] == "dialogue":
        say("Read the limits of this data in docs/benchmarks.md before you compare it with a paper.")
    if "span_f1" in result:
        say("Span F1 {span_f1}, and {macro_f1} as a mean over slot names.".format(**result))
    say()


@click.command()
@click.argument(
    "paths",
    metavar="RUN_DIR...",
    nargs=-1,
    required=True,
    type=options.PATH,
    help="Runs' folders, folders of those, or results in JSON.",
)
@click.option(
    "--out", metavar="DIR", type=options.PATH, default="report", help="Where the page and tables go."
)
@click.option(
    "--features", metavar="ID_OR_DIR", help="A BERT to fine-tune, to picture real and written examples."
)
@options.as_json
def report(paths: Sequence[Path], out: Path, features: str | None, as_json: bool) -> None:
    """Compare runs with each other and with the papers. It writes a page, Markdown and LaTeX."""
    reporting = import_extra("everlearn.benchmarks.report.writing", "bench")
    with shown_progress() as progress:
        written = reporting.write_report(paths, out, features, progress)
    if as_json:
        for row in written.rows:
            print_json(row)
    else:
        print_file(written.markdown)
    complain(f"Wrote {', '.join(map(str, written.files))}.")


COMMANDS = (bench, report)
