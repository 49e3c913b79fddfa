import hashlib
import json

import pytest

from everlearn import DataError, Dialogue, Turn
from everlearn.benchmarks.conversations import TASKS, lexicon, read_task
from everlearn.benchmarks.files import CorpusFiles, download_blob
from everlearn.dialogue.facts import rows_from
from everlearn.dialogue.judging import judge_replies
from everlearn.metrics.replies import bleu


@pytest.mark.parametrize(
    ("hypotheses", "references", "expected"),
    [
        (
            ["the nearest gas_station is valero", "you are welcome"],
            ["the nearest gas_station is chevron", "you are very welcome"],
            54.54,
        ),
        (["it is is at 5pm on monday"], ["it is at 5pm on monday"], 68.04),
        (["you are welcome"], ["you are welcome"], 0),
        ([""], ["you are very welcome"], 0),
    ],
)
def test_bleu_has_the_worked_values(hypotheses, references, expected):
    score = bleu([text.split() for text in hypotheses], [text.split() for text in references])
    assert score == pytest.approx(expected, abs=0.005)


def test_entity_f1_has_the_worked_values():
    golds = [["chevron", "5_miles"], ["chevron", "gas_station", "783_arcadia_pl"], [], ["monday"]]
    replies = [
        "chevron is 5_miles away",
        "valero valero is a gas_station at 200_alester_ave",
        "see you monday",
        "which day ?",
    ]
    turns = [Turn("?", " ".join(gold) or "bye", dict.fromkeys(gold, "any")) for gold in golds]
    dialogue = Dialogue(turns, facts=[["valero", "address", "200_alester_ave"]])
    scores = judge_replies([(dialogue, replies)], {"chevron", "valero", "5_miles", "gas_station", "monday"})
    assert (scores.entity_f1, scores.entity_f1_micro) == pytest.approx((44.44, 54.55), abs=0.005)


def test_entities_of_ordinary_replies_are_found_from_the_table():
    table = [{"name": "Casa Lupe", "phone": "555 0101"}, {"name": "El Faro", "phone": "555 0102"}]
    dialogue = Dialogue([Turn("Phone?", "Call casa lupe on 555-0101.")], table)
    assert judge_replies([(dialogue, ["Casa Lupe's number is 555 0102"])]).entity_f1 == 50


def test_a_bot_under_test_never_sees_the_marked_entities():
    dialogue = Dialogue([Turn("a", "b", {"b": "x"}), Turn("c", "d", {"d": "x"})], facts=[])
    assert [question.turns for question in dialogue.questions()] == [
        (Turn("a"),),
        (Turn("a", "b"), Turn("c")),
    ]


def test_facts_of_each_layout_become_rows():
    lines = [
        "2_miles cafe poi coupa",
        "coupa distance 2_miles",
        "yoga time 5pm",
        "yoga date monday",
        "yoga time 7pm",
        "today monday",
        "boston monday snow",
        "boston monday low 20f",
    ]
    assert rows_from([line.split() for line in lines]) == [
        {"poi": "coupa", "distance": "2_miles"},
        {"subject": "yoga", "time": "5pm", "date": "monday"},
        {"subject": "yoga", "time": "7pm"},
        {"today": "monday"},
        {"subject": "boston", "qualifier": "monday", "value": "snow", "low": "20f"},
    ]


@pytest.fixture
def corpora(tmp_path):
    def block(task, header, number):
        name = task.lower()
        lines = [header] * bool(header) + [f"0 place{n} {name}_code c{n}{number}" for n in range(2)]
        turn = f"1 {name} code of place1 # @ ?\tthe {name} code is c1{number} today\t['c1{number}', 'today']"
        return "\n".join([*lines, turn, "", ""])

    for task, (corpus, header) in TASKS.items():
        folder = tmp_path / "dialogue" / corpus
        folder.mkdir(parents=True, exist_ok=True)
        entities = {"poi": [{"poi": "Place1", "type": "rest stop"}], "date": ["Today"], "day": ["today"]}
        (folder / "entities.json").write_text(json.dumps(entities))
        for split, numbers in (("train", range(4)), ("dev", [5]), ("test", [6, 7])):
            with (folder / f"{split}.txt").open("a") as file:
                file.writelines(block(task, header, number) for number in numbers)
    return tmp_path


def test_the_reader_types_entities_by_relation_and_then_by_list(corpora):
    files = CorpusFiles(corpora)
    (dialogue,) = read_task("Hotel", files, "valid")
    assert dialogue.facts == (("place0", "hotel_code", "c05"), ("place1", "hotel_code", "c15"))
    assert dialogue.turns[0].entities == {"c15": "hotel_code", "today": "date"}
    assert lexicon("Hotel", files) == {"place1", "rest_stop", "today"}


def test_the_stream_scores_seven_tasks_with_no_skill_given(corpora, cli):
    common = ("--data-dir", corpora, "--out", corpora / "runs", "--json")
    (result,) = cli("bench", "dialogue", "--method", "experts", *common).rows
    assert result["skills"] == list(TASKS)
    assert result["matrix"][1] == [100, 100, *[None] * 5]
    assert [result[key] for key in ("score", "bleu", "entity_f1_micro", "routed")] == [100] * 4

    (plain,) = cli(
        "bench", "dialogue", "--method", "glmp", "--set", "epochs=1", "--set", "width=8", *common
    ).rows
    assert plain["score"] < 100
    assert "experts, tcdr" in cli("bench", "dialogue", "--method", "pcll", *common).err


def test_a_file_known_by_its_git_id_is_checked(tmp_path):
    (tmp_path / "train.txt").write_bytes(b"text\n")
    blob = hashlib.sha1(b"blob 5\0text\n").hexdigest()
    assert download_blob("http://127.0.0.1/unused", blob, tmp_path / "train.txt").read_bytes() == b"text\n"
    with pytest.raises(DataError, match="expected hash"):
        download_blob("http://127.0.0.1/unused", "0" * 40, tmp_path / "train.txt")
    assert not (tmp_path / "train.txt").exists()
