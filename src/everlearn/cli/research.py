"""Commands that run benchmarks, and report on them."""

import sys
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from everlearn.cli.bars import Lines, shown_progress
from everlearn.cli.options import AsJson, Assignments, Model, settings_from
from everlearn.cli.output import complain, print_file, print_json, print_table, say
from everlearn.errors import UsageError, import_extra
from everlearn.progress import CHECKPOINT_SECONDS


def bench(
    stream: Annotated[
        str, Argument(help="intents, slots, dialogue, banking-classes, clinc-classes, or your own FILE.yml.")
    ],
    methods: Annotated[
        list[str], Option("--method", metavar="M", help="A method, or your own FILE.py. May be repeated.")
    ],
    orders: Annotated[
        list[int] | None, Option("--order", metavar="N", help="1 (the default) to 6. May be repeated.")
    ] = None,
    size: Annotated[Literal["small", "medium", "full"], Option(help="full is the paper's data.")] = "small",
    data_dir: Annotated[
        Path | None, Option(metavar="DIR", help="The corpora's folder. By default they are downloaded.")
    ] = None,
    out: Annotated[Path, Option(metavar="DIR", help="Where runs are kept, and resumed from.")] = Path("runs"),
    model: Model = None,
    seeds: Annotated[
        list[int] | None, Option("--seed", metavar="N", help="0 by default. May be repeated.")
    ] = None,
    assignments: Assignments = None,
    varied: Annotated[
        list[str] | None,
        Option("--vary", metavar="KEY=A,B", help="Run with each of a setting's values. May be repeated."),
    ] = None,
    split: Annotated[Literal["test", "valid"], Option(help="Choose settings on valid.")] = "test",
    decoding: Annotated[
        Literal["free", "constrained"], Option(help="free is the paper's way, and constrained a bot's.")
    ] = "free",
    jobs: Annotated[
        int | None, Option(metavar="N", min=1, help="Runs at once. By default, as many as the machine fits.")
    ] = None,
    cluster: Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler to run on.")] = None,
    checkpoint_seconds: Annotated[
        float, Option(metavar="S", min=0, help="How often a lesson keeps its state.")
    ] = CHECKPOINT_SECONDS,
    as_json: AsJson = False,
) -> None:
    """Score methods on a stream of skills: one run for each method, order, seed and varied setting."""
    runner = import_extra("everlearn.benchmarks.runner", "bench")
    from everlearn.benchmarks.runs import Run
    from everlearn.benchmarks.streams import is_own
    from everlearn.own_methods import is_file_name
    from everlearn.training.team import joined_team

    # Workers may be in another folder.
    stream = _absolute(stream) if is_own(stream) else stream
    methods = [_absolute(method) if is_file_name(method) else method for method in methods]
    model = _absolute(model) if model and Path(model).is_dir() else model
    grid = product(methods, _each_setting(assignments, varied), orders or [1], seeds or [0])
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


def _each_setting(assignments: list[str] | None, varied: list[str] | None) -> list[dict[str, str]]:
    fixed, choices = settings_from(assignments), settings_from(varied, "--vary")
    if len(choices) < len(varied or ()) or fixed.keys() & choices.keys():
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


def report(
    paths: Annotated[
        list[Path], Argument(metavar="RUN_DIR", help="Runs' folders, folders of those, or results in JSON.")
    ],
    out: Annotated[Path, Option(metavar="DIR", help="Where the page and the tables go.")] = Path("report"),
    features: Annotated[
        str | None,
        Option(
            metavar="ID_OR_DIR", help="A BERT to fine-tune, for the picture of real and written examples."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Compare runs with each other and with the papers: a page, and tables in Markdown and LaTeX."""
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
