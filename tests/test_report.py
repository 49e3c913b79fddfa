import base64
import json
import re
from xml.etree import ElementTree

import pytest

from benchmarks.ledger import PAGE, ledger
from everlearn.benchmarks.diversity import diversity_of
from everlearn.metrics.diversity import distinct_ngrams
from tests.toys import CARDS, TRAVEL, save_encoder, write_jsonl


def write_result(folder, method, order, score, **more):
    row = {"stream": "intents", "method": method, "order": order, "size": "small", "score": score, "lca": 50}
    row |= {
        "forgetting": 1,
        "skills": ["a", "b"],
        "matrix": [[90, None], [score, score]],
        "seconds": 60,
    } | more
    (folder / f"{len(list(folder.iterdir()))}-order{order}.json").write_text(json.dumps(row))


def test_a_results_diversity_counts_as_many_real_utterances_as_written_ones():
    def rows(*texts):
        return [{"text": text} for text in texts]

    real, written = {"a": rows("a b", "x y"), "b": rows("a c")}, {"a": rows("a b", "a b"), "b": []}
    assert diversity_of({"real": real, "written": written, "first_skill": [rows("a a"), []]}) == {
        "utterances": 2,
        "real": [0.75, 1, None, None],
        "written": [0.5, 0.5, None, None],
        "first_skill": [[0.5, 1, None, None], [None] * 4],
    }


def test_dist_n_has_its_worked_values():
    assert [distinct_ngrams(["a b a b", "A b c"], n) for n in (1, 2, 4, 5)] == [3 / 7, 3 / 5, 1, None]


def test_runs_are_pooled_tested_and_set_beside_the_paper(cli, tmp_path):
    for order, (ours, theirs) in enumerate([(80, 50), (82, 49), (87, 51)], start=1):
        write_result(tmp_path, "pcll", order, ours)
        write_result(tmp_path, "lamol-t", order, theirs)
    write_result(tmp_path, "pcll", 1, 70, set={"alpha": 0.0, "gamma": 0.5}, settings={"alpha": 0.0})
    write_result(tmp_path, "pcll", 1, 60, set={"gamma": 0.3}, settings={"gamma": 0.3})
    write_result(tmp_path, "tcdr", 1, 30, stream="dialogue", bleu=8)
    out = tmp_path / "out"
    tcdr, pcll, no_kd, unpublished, lamol = cli("report", tmp_path, tmp_path, "--out", out, "--json").rows
    assert (pcll["runs"], pcll["score"], pcll["score_spread"]) == (3, 83, 3.61)
    assert [row["published"].get("score") for row in (pcll, no_kd, unpublished, lamol)] == [
        90.25,
        81.63,
        None,
        51.81,
    ]
    assert tcdr["published"] == {"score": 39.31, "bleu": 8.97}
    assert (lamol["p"], no_kd["p"]) == (pytest.approx(0.002743, rel=1e-3), None)  # t = 19.05, on 2 degrees.
    assert "| pcll | 3 | 83.00 ± 3.61 | 90.25 |" in (out / "report.md").read_text()
    assert r"pcll & 3 & 83.00 $\pm$ 3.61 & 90.25 &" in (out / "report.tex").read_text()
    latex = (out / "report.tex").read_text()
    assert latex.count(r"\resizebox") == latex.count(r"\end{tabular}}") == latex.count(r"\begin{table}") == 4


def test_the_variant_with_the_most_runs_is_what_others_are_tested_against(cli, tmp_path):
    write_result(tmp_path, "pcll", 1, 90)
    for order, (ours, theirs) in enumerate([(80, 50), (82, 49)], start=1):
        write_result(tmp_path, "pcll", order, ours, set={"gamma": 1}, settings={"gamma": 1})
        write_result(tmp_path, "er", order, theirs)
    assert "p against pcll gamma=1 " in cli("report", tmp_path, "--out", tmp_path).out


def test_a_long_label_in_a_plot_keeps_the_end_that_tells_it_apart(cli, tmp_path):
    given = {"epochs": 2, "gamma": 0.5, "skill_name": False}
    write_result(tmp_path, "pcll", 1, 5, set=given, curve=[[1, 5], [2, 5]], lesson_ends=[1, 2])
    cli("report", tmp_path, "--out", tmp_path)
    curves, *_ = re.findall(r'base64,([^"]+)', (tmp_path / "report.html").read_text())
    assert "pcll epoch…=0.5 skill_name=false" in base64.b64decode(curves).decode()


def test_names_stay_text_in_every_format(cli, tmp_path):
    write_result(tmp_path, "m", 1, 5, skills=[r"<b>|$\x{$", "_北京\n%"], curve=[[1, 5], [2, 5]])
    outcome = cli("report", tmp_path, "--out", tmp_path)
    assert r"| \<b\>\|\$\\x{\$ | \_北京\\u000a% |" in outcome.out
    assert (
        r"\textless{}b\textgreater{}\textbar{}\$\textbackslash{}x\{\$"
        in (tmp_path / "report.tex").read_text()
    )
    page = (tmp_path / "report.html").read_text()
    assert "<b>" not in page
    for encoded in re.findall(r'base64,([^"]+)', page):
        assert r"<b>|$\x{$" in "".join(ElementTree.fromstring(base64.b64decode(encoded)).itertext())


def test_every_analysis_is_on_the_page(cli, tmp_path, tiny_gpt):
    write_jsonl(tmp_path / "travel.jsonl", TRAVEL)
    write_jsonl(tmp_path / "cards.jsonl", CARDS)
    (tmp_path / "toys.yml").write_text("[travel.jsonl, cards.jsonl]")
    settings = ("--set", "epochs=50", "--set", "learning_rate=0.006", "--set", "gamma=1")
    cli(
        "bench",
        tmp_path / "toys.yml",
        "--method",
        "pcll",
        "--model",
        tiny_gpt,
        *settings,
        "--out",
        tmp_path / "runs",
    )
    encoder = save_encoder(tmp_path / "bert", "bert")
    assert cli("report", tmp_path / "runs", "--features", encoder, "--out", tmp_path).status == 0
    page = (tmp_path / "report.html").read_text()
    assert len(re.findall("<h3>", page)) == 10
    assert re.findall(r'src="(.{5})', page) == ["data:"] * 5


def test_a_report_refuses_what_is_no_result_and_overwrites_only_its_own(cli, tmp_path):
    assert "no finished run" in cli("report", tmp_path).err
    (tmp_path / "notes.json").write_text("{}")
    assert "is not one result" in cli("report", tmp_path / "notes.json").err
    write_result(tmp_path, "m", 1, 5)
    assert [cli("report", tmp_path, "--out", tmp_path).status for _ in range(2)] == [0, 0]
    (tmp_path / "report.tex").write_text("my paper")
    assert "left alone" in cli("report", tmp_path, "--out", tmp_path).err
    assert (tmp_path / "report.tex").read_text() == "my paper"


def test_the_ledger_is_what_the_kept_results_give():
    assert PAGE.read_text("utf-8") == ledger()
