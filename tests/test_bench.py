import hashlib
import json
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from everlearn import DataError, Example, Slot
from everlearn.benchmarks.corpora import INTENT_CORPORA, SLOT_CORPORA
from everlearn.benchmarks.files import CorpusFiles, download
from everlearn.benchmarks.runner import run_benchmark
from everlearn.benchmarks.runs import Run
from everlearn.benchmarks.streams import ORDERS, SIZES, load_stream
from everlearn.progress import Progress
from tests.guides import steps_in


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    """Invented rows in the layout of each corpus."""
    folder = tmp_path_factory.mktemp("data")

    def write(name, text):
        (folder / "nlu" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "nlu" / name).write_text(text)

    for split in ("train", "test"):
        for corpus in ("atis", "snips", "hwu64"):
            write(f"{corpus}/{split}/seq.in", "fly to New York \na hotel\n")
            write(f"{corpus}/{split}/label", "flight#fare\nhotel\n")
            write(f"{corpus}/{split}/seq.out", "O O B-city I-city\nO O\n")
        for corpus in ("banking77", "clinc150"):
            write(f"{corpus}/{split}/seq.in", "".join(f"card {n}\n" for n in range(500)))
            write(f"{corpus}/{split}/label", "".join(f"intent_{n % 30}\n" for n in range(500)))
        for corpus in ("mit_movie_eng", "mit_restaurant"):
            write(f"{corpus}/{split}", "at:O 7:30:B-Hours <=> <NULL>\n")
    dstc = [
        {"userInput": {"text": "Oslo now"}, "labels": [{"slot": "city", "valueSpan": {"endIndex": 4}}]}
    ] * 2
    for domain in ("Buses_1", "Events_1", "Homes_1", "RentalCars_1"):
        for name in ("train_0", "test"):
            write(f"dstc8/{domain}/{name}.json", json.dumps(dstc))
    roots = ("GET_EVENT", "COMBINE", "GET_DIRECTIONS")
    write("top/train_lotv.tsv", "".join(f'"a ""b"""\t[IN:{root} 0 0 ]\n' for root in roots))
    write("top/subset/train.tsv", "utterance\trepresentation\na\t[IN:GET_EVENT a ]\nc\t[IN:UNSUPPORTED c ]\n")
    write("top/test.tsv", "".join(f'"a\t" a\t[IN:{r} " a ]\n' for r in (*roots, "UNSUPPORTED_NAVIGATION")))
    return folder


def test_each_corpus_is_read_by_its_own_rules(data_dir):
    files = CorpusFiles(data_dir)
    assert INTENT_CORPORA["ATIS"](files, "train")[0] == Example("fly to New York", "flight")
    assert INTENT_CORPORA["TOP-S1"](files, "train") == [
        Example('a "b"', "GET_EVENT"),
        Example("c", "UNSUPPORTED"),
    ]
    assert INTENT_CORPORA["TOP-S2"](files, "test") == [Example('" a', "COMBINE")]
    assert SLOT_CORPORA["SNIPS"](files, "train")[0].slots == (Slot("city", 7, 15),)
    assert SLOT_CORPORA["MIT-MOVIE"](files, "test") == [Example("at 7:30", slots=[Slot("Hours", 3, 7)])]
    assert SLOT_CORPORA["DSTC"](files, "valid") == [Example("Oslo now", slots=[Slot("city", 0, 4)])] * 4


@pytest.mark.parametrize(("stream", "corpora"), [("intents", INTENT_CORPORA), ("slots", SLOT_CORPORA)])
def test_six_orders_hold_the_same_rows(data_dir, stream, corpora):
    orders = [load_stream(stream, order, "small", CorpusFiles(data_dir)) for order in ORDERS]
    assert len({tuple(stage.skill for stage in stages) for stages in orders}) == 6
    by_skill = [{stage.skill: stage for stage in stages} for stages in orders]
    assert all(stages == by_skill[0] and stages.keys() == corpora.keys() for stages in by_skill)


def test_the_small_size_keeps_twenty_intents_and_draws_its_rows(data_dir):
    banking = load_stream("intents", 2, "small", CorpusFiles(data_dir))[0]
    assert ({row.intent for row in banking.train}, len(banking.test)) == (
        {f"intent_{n}" for n in range(20)},
        300,
    )


def test_bench_prints_and_keeps_a_result(cli, data_dir, tiny_gpt, tmp_path):
    options = ("--model", tiny_gpt, "--set", "epochs=1", "--data-dir", data_dir, "--out", tmp_path)
    (result,) = cli("bench", "intents", "--method", "finetune", "--order", 3, *options, "--json").rows
    assert (result["stream"], result["order"], result["skills"][:2]) == ("intents", 3, ["SNIPS", "ATIS"])
    assert [row.count(None) for row in result["matrix"]] == [7, 6, 5, 4, 3, 2, 1, 0]
    assert result["score"] == pytest.approx(sum(result["matrix"][-1]) / 8, abs=0.01)
    assert json.loads(next(tmp_path.glob("*/result.json")).read_text()) == result
    assert "After learning" in cli("bench", "intents", "--method", "finetune", "--order", 3, *options).out


class Watcher(Progress):
    def __init__(self, stop_at=None):
        self.stop_at, self.trained = stop_at, []

    def start(self, activity, total):
        if activity == self.stop_at:
            raise KeyboardInterrupt
        if activity.endswith("Training"):
            self.trained.append(activity[0])


@pytest.mark.parametrize("stop_at", ["3/5 MIT-RESTAURANT: Training", "3/5 MIT-RESTAURANT: Scoring"])
def test_a_stopped_run_resumes_to_the_same_result(data_dir, tiny_gpt, tmp_path, stop_at):
    run = Run("slots", "er", model=str(tiny_gpt), settings={"epochs": 25, "learning_rate": 0.01})
    whole = run_benchmark(run, tmp_path / "whole", data_dir)
    with pytest.raises(KeyboardInterrupt):
        run_benchmark(run, tmp_path / "stopped", data_dir, Watcher(stop_at))
    watcher = Watcher()
    resumed = run_benchmark(run, tmp_path / "stopped", data_dir, watcher)
    assert watcher.trained == ["3", "4", "5"]
    assert whole["lca"] > 0
    assert resumed | {"seconds": 0} == whole | {"seconds": 0}


def test_a_missing_corpus_is_named(cli, tmp_path):
    outcome = cli("bench", "slots", "--method", "finetune", "--data-dir", tmp_path, "--out", tmp_path)
    assert outcome.status == 1
    assert "mit_movie_eng/train is missing" in outcome.err


def test_downloads_are_checked_and_cached(tmp_path, monkeypatch):
    (tmp_path / "rows").write_bytes(b"hello\n")
    digest = hashlib.sha256(b"hello\n").hexdigest()
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        origin = f"http://127.0.0.1:{server.server_port}"
        assert download(f"{origin}/rows", digest, tmp_path / "cache" / "a").read_bytes() == b"hello\n"
        with pytest.raises(DataError, match="SHA-256"):
            download(f"{origin}/rows", "0" * 64, tmp_path / "cache" / "b")
        monkeypatch.setenv("EVERLEARN_CORPUS_MIRROR", origin)
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
        with pytest.raises(DataError, match=f"Cannot download {origin}/monologg/JointBERT/"):
            CorpusFiles().path("nlu/atis/train/label")
        server.shutdown()
    assert download(f"{origin}/rows", digest, tmp_path / "cache" / "a").read_bytes() == b"hello\n"
    assert not (tmp_path / "cache" / "b").exists()


def test_a_class_stream_brings_each_intent_once(cli, data_dir, tmp_path):
    first, second = (load_stream("banking-classes", order, "full", CorpusFiles(data_dir)) for order in (1, 2))
    groups = [{row.intent for row in stage.train} for stage in first]
    assert (list(map(len, groups)), len(set.union(*groups))) == ([7, 7, 7, 7, 2], 30)
    assert first != second
    options = ("--data-dir", data_dir, "--out", tmp_path, "--json")
    (result,) = cli("bench", "clinc-classes", "--method", "feature-replay", *options).rows
    assert (result["skills"], result["score"]) == (["CLINC-1", "CLINC-2"], 100)


def test_the_guide_to_research_runs_a_papers_stream(cli, data_dir, tiny_gpt, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (_, bench), (_, report), *_ = steps_in("docs/research.md")
    quick = ("--data-dir", data_dir, "--model", tiny_gpt, "--set", "epochs=1", "--jobs", 1, "--json")
    monkeypatch.setitem(SIZES, "small", replace(SIZES["small"], train_rows=8, test_rows=4))
    monkeypatch.setattr("everlearn.benchmarks.specimens._ROWS_OF_A_SKILL", 2)
    monkeypatch.setattr("everlearn.understanding.pcll.pseudo.MAX_UTTERANCE_TOKENS", 4)
    pcll, finetune = cli(*bench.split()[1:], *quick).rows
    assert (len(pcll["dist_n"]["first_skill"]), "dist_n" in finetune) == (8, False)
    assert "| pcll epochs=1 |" in cli(*report.split()[1:]).out
