"""A researcher's own stream and method, grids, and runs that are killed or spread over processes."""

import json
import os
import re
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
import torch
from safetensors.torch import load_file

from everlearn import Bot, DataError, Example, UsageError
from everlearn.benchmarks.forecast import Forecast, Load, loads_of
from everlearn.benchmarks.runner import run_benchmark
from everlearn.benchmarks.runs import Run
from everlearn.benchmarks.streams import SIZES, Stage
from everlearn.progress import Progress
from tests.guides import steps_in
from tests.toys import CARDS, TRAVEL, save_encoder, write_jsonl

EVERLEARN = [sys.executable, "-m", "everlearn"]


@pytest.fixture
def stream(tmp_path):
    write_jsonl(tmp_path / "travel.jsonl", TRAVEL)
    write_jsonl(tmp_path / "cards.jsonl", CARDS)
    (tmp_path / "toys.yml").write_text(
        "- travel.jsonl\n- {train: cards.jsonl, test: cards.jsonl, skill: no}\n"
    )
    return str(tmp_path / "toys.yml")


def test_the_guide_runs_as_it_is_written(cli, tmp_path, tiny_gpt, monkeypatch):
    monkeypatch.chdir(tmp_path)
    *_, copy, bench, report, learn, parse = (step for _, step in steps_in("docs/research.md"))
    cli(*copy.split()[1:])
    quick = ("--model", tiny_gpt, "--set", "epochs=1")

    results = cli(*bench.split()[1:], *quick, "--jobs", 1, "--json").rows
    assert [(r["stream"], r["method"], r["seed"], r["skills"]) for r in results] == [
        ("shop.yml", method, seed, ["banking", "trips"])
        for method in ("freeze", "finetune")
        for seed in (0, 1)
    ]
    assert "| freeze epochs=1 |" in cli(*report.split()[1:]).out
    assert cli(*learn.split()[1:], *quick).status == 0

    parse = [*EVERLEARN, *parse.split(maxsplit=4)[2:], "--json"]
    refused = subprocess.run(parse, capture_output=True, text=True)
    assert (refused.returncode, "EVERLEARN_METHODS" in refused.stderr) == (1, True)
    trusting = os.environ | {"EVERLEARN_METHODS": "freeze.py"}
    assert json.loads(subprocess.check_output(parse, env=trusting))["skill"] == "banking"


def test_a_bot_cannot_name_a_file_to_run(tmp_path):
    from everlearn.method import method_type

    (tmp_path / "planted.py").write_text("raise SystemExit('ran')")
    with pytest.raises(UsageError, match="Unknown method"):
        method_type(str(tmp_path / "planted.py"))


@pytest.mark.parametrize(
    ("name", "code", "complaint"),
    [
        ("empty.py", "", "defines 0 methods"),
        ("pcll.py", "", "named 'pcll' already"),
        (
            "half.py",
            "from everlearn.understanding import Understander\nclass A(Understander): ...",
            "add __init__",
        ),
    ],
)
def test_a_file_that_is_no_method_is_refused(tmp_path, name, code, complaint):
    (tmp_path / name).write_text(code)
    with pytest.raises(UsageError, match=complaint):
        Bot(tmp_path / "bot").learn(CARDS, method=str(tmp_path / name))


def test_held_out_rows_are_never_taught_and_a_changed_file_is_a_new_run(stream):
    travel, cards = Run(stream, "finetune").stages(None)
    tuned, _ = Run(stream, "finetune", split="valid").stages(None)
    assert (cards.skill, len(travel.train), {row.intent for row in travel.test}) == (
        "no",
        9,
        {"BookFlight", "book_hotel"},
    )
    assert set(travel.train) == set(TRAVEL) - set(travel.test) == {*tuned.train, *tuned.test}
    assert not set(tuned.train) & set(tuned.test)
    before = Run(stream, "finetune").name
    write_jsonl(Path(stream).with_name("cards.jsonl"), CARDS[1:])
    assert Run(stream, "finetune").name != before


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("cards.jsonl", "not a list"),
        ("- {trian: cards.jsonl}", "train field required"),
        ("- [", "List one lesson a line"),
        ("- cards.jsonl\n- cards.jsonl", "lesson 2: An earlier lesson is named 'cards'"),
        ("- missing.csv", r"lesson 1: .*missing\.csv"),
    ],
)
def test_a_faulty_stream_names_its_fault(stream, text, complaint):
    Path(stream).write_text(text)
    with pytest.raises(DataError, match=complaint):
        Run(stream, "finetune")


def test_an_edited_method_is_loaded_again_and_reported_apart(stream, tiny_gpt, tmp_path, cli):
    for rate in (0.001, 0.002):
        (tmp_path / "mine.py").write_text(
            "from everlearn.understanding.language.solver import Solver, SolverSettings\n"
            f"class Own(SolverSettings):\n    learning_rate: float = {rate}\n    epochs: int = 1\n"
            f"class Mine(Solver):\n    settings_type = Own\n"
        )
        result = run_benchmark(Run(stream, str(tmp_path / "mine.py"), model=str(tiny_gpt)), tmp_path / "runs")
        assert result["settings"]["learning_rate"] == rate
    shown = cli("report", tmp_path / "runs", "--out", tmp_path).out
    assert len(set(re.findall(r"\| (mine \S+) \|", shown))) == 2


def test_nonsense_is_not_scored_as_a_refusal(stream, tiny_gpt, tmp_path):
    write_jsonl(tmp_path / "far.jsonl", [Example("sing a song", out_of_scope=True)])
    Path(stream).write_text("- {train: cards.jsonl, test: far.jsonl}")
    assert (
        run_benchmark(Run(stream, "finetune", model=str(tiny_gpt), settings={"epochs": 1}), tmp_path)["score"]
        == 0
    )


def test_multi_is_taught_a_stream_at_once(stream, tiny_gpt, tmp_path):
    run = Run(stream, "multi", model=str(tiny_gpt), settings={"epochs": 60, "learning_rate": 0.006})
    result = run_benchmark(run, tmp_path)
    assert (result["matrix"][0], result["matrix"][1][1], result["lesson_ends"]) == ([None, None], 100, [120])


class Stopper(Progress):
    def __init__(self, activity=None, step=None):
        self.stop_at, self.skipped, self.expected = (activity, step), {}, []

    def start(self, activity, total):
        self.activity, self.done = activity, 0

    def skip(self, units):
        self.skipped[self.activity] = units

    def expect(self, seconds):
        self.expected.append(seconds)

    def advance(self, units=1):
        self.done += units
        if (self.activity, self.done) == self.stop_at:
            raise KeyboardInterrupt


@pytest.mark.parametrize("method", ["pcll", "l2kd", "ctr"])
def test_a_run_resumes_in_the_middle_of_a_lesson(stream, tiny_gpt, tmp_path, method):
    model = save_encoder(tmp_path / "bert", "bert") if method == "ctr" else tiny_gpt
    settings = {"epochs": 28, "batch_size": 8, "learning_rate": 0.01, "dropout": True}
    run = Run(stream, method, model=str(model), settings=settings | ({} if method == "ctr" else {"gamma": 1}))
    whole = run_benchmark(run, tmp_path / "whole")
    with pytest.raises(KeyboardInterrupt):
        run_benchmark(run, tmp_path / "stopped", None, Stopper("2/2 no: Training", 53), checkpoint_seconds=0)
    resumed = run_benchmark(run, tmp_path / "stopped", None, watcher := Stopper())
    assert watcher.skipped["2/2 no: Training"] == 52
    assert watcher.expected[0] > watcher.expected[-1] > 0
    assert resumed | {"seconds": 0} == whole | {"seconds": 0}
    specimens = [
        [file.read_bytes() for file in tmp_path.glob(f"{o}/*/specimens.json")] for o in ("whole", "stopped")
    ]
    assert specimens[0] == specimens[1]


def test_the_forecast_counts_writing_replay_curves_and_scoring():
    def stage(words):
        row = Example(" ".join(["word"] * words), "intent")
        return Stage("skill", [row] * 32, [row] * 100)

    settings = Run("intents", "pcll", settings={"epochs": 30, "gamma": 0.5}).resolved_settings
    loads = loads_of([[stage(10)], [stage(20)]], SIZES["small"], settings)
    assert loads == [
        Load(60, 16 * 20, 40 * 20, 100 * 20, 0),
        Load(60, 16 * (30 + 20 / 2), 40 * 50, 100 * 50, 16 * 20),
    ]
    # Ten steps, then 60 that are twice as heavy, with twice the preparing. Three points, and two scorings.
    # The writing to come has as many words as one step.
    expected = 10 * 3 + 60 * 6 + 2 * 7 + (800 + 2 * 2000 + 2000 + 5000) / 100 + 3
    assert Forecast(loads, 50, scoring_pace=0.01).seconds_left(50, 3, 7) == pytest.approx(expected)
    # Writing that has been timed as preparing does not count twice.
    twice = Forecast([loads[1], loads[1]], 50, scoring_pace=0.01)
    assert twice.seconds_left(50, 3, 7) == pytest.approx(10 * 3 + 60 * 3 + 7 + (3 * 2000 + 2 * 5000) / 100)


def test_a_grid_outlives_a_worker_and_skips_what_is_finished(stream, tiny_gpt, tmp_path, cli):
    out = tmp_path / "runs"
    command = ["bench", stream, "--method", "finetune", "--model", str(tiny_gpt), "--out", str(out), "--json"]
    command += ["--set", "epochs=60", "--vary", "learning_rate=0.002,0.006", "--checkpoint-seconds", "0"]
    with subprocess.Popen([*EVERLEARN, *command, "--jobs", "2"], stdout=subprocess.PIPE) as grid:
        while not (saved := list(out.glob("*/lesson-1/*.safetensors"))) and grid.poll() is None:
            time.sleep(0.01)
        lock = str(saved[0].parents[1] / ".lock")
        workers = psutil.Process(grid.pid).children(recursive=True)
        next(worker for worker in workers if lock in [file.path for file in worker.open_files()]).kill()
        results = sorted(map(json.loads, grid.stdout), key=lambda result: result["set"]["learning_rate"])
    assert (grid.returncode, [result["set"]["learning_rate"] for result in results]) == (0, [0.002, 0.006])
    again = cli(*command)
    assert (again.rows, again.err.count("finished already")) == (results, 2)


def test_a_cluster_is_reached_by_its_address_and_a_failure_stops_no_other_run(
    stream, tiny_gpt, tmp_path, cli
):
    from distributed import LocalCluster

    (tmp_path / "faulty.py").write_text(
        "from everlearn.understanding.language.solver import Solver\n"
        "class Faulty(Solver):\n    def practise(self, material): 1 / 0"
    )
    options = ("--model", tiny_gpt, "--set", "epochs=1", "--out", tmp_path / "runs", "--json")
    options += ("--method", tmp_path / "faulty.py")
    local = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=1, threads_per_worker=1, **local) as cluster:
        outcome = cli(
            "bench",
            stream,
            "--method",
            "hat",
            "--method",
            "er",
            *options,
            "--cluster",
            cluster.scheduler_address,
        )
    assert (outcome.status, json.loads(outcome.out)["method"]) == (1, "er")
    assert re.search("2 of 3 runs failed.*ZeroDivisionError", outcome.err)


KEEPS_ITS_WEIGHTS = """
import os, pathlib
from safetensors.numpy import save_file
from everlearn.understanding.baselines.er import Er

class Watched(Er):
    def state(self):
        name = f"{os.environ.get('RANK', 'alone')}.safetensors"
        save_file(super().state()["weights.safetensors"], pathlib.Path(__file__).with_name(name))
        return super().state()
"""


def test_two_processes_learn_what_one_does(stream, tiny_gpt, tmp_path, cli):
    (tmp_path / "watched.py").write_text(KEEPS_ITS_WEIGHTS)
    command = ["bench", stream, "--method", tmp_path / "watched.py", "--model", tiny_gpt, "--json"]
    command += ["--set", "epochs=3", "--set", "negatives=0", "--set", "precision=float32"]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    # With several GPUs the launcher assumes --multi_gpu. With none, that flag starts CPU processes.
    launch = [sys.executable, "-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes", 2]
    launch += ["--main_process_ip", "127.0.0.1", "--main_process_port", port]
    launch += ["-m", "everlearn", *command, "--out", tmp_path / "two"]
    printed = subprocess.check_output(list(map(str, launch)), env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"})
    (alone,) = cli(*command, "--out", tmp_path / "one").rows
    (together,) = map(json.loads, printed.splitlines())
    assert (together["hardware"]["processes"], together["matrix"]) == (2, alone["matrix"])
    first, second, expected = (load_file(tmp_path / f"{name}.safetensors") for name in ("0", "1", "alone"))
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    gaps = torch.cat([(first[name] - expected[name]).flatten() for name in expected])
    assert gaps.abs().quantile(0.99) < 1e-6  # Adam magnifies the rounding of the few gradients that are 0.
