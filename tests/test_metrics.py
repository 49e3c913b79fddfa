import pytest

from everlearn import Example, Parse, Slot
from everlearn.evaluation import Answers, evaluate
from everlearn.metrics.answers import macro_f1, micro, tally_by_name, utterance_f1
from everlearn.metrics.lifelong import final_score, forgetting, learning_curve_area


def test_slot_scores_have_their_worked_values():
    expected = [[("city", "oslo"), ("day", "monday")], [], [("city", "new york")]]
    predicted = [[("city", "oslo")], [], [("city", "york")]]
    tallies = tally_by_name(expected, predicted).values()
    assert utterance_f1(expected, predicted) == pytest.approx((200 / 3 + 100 + 0) / 3)
    assert micro(tallies).f1 == 40
    assert macro_f1(tallies) == 25


def test_stream_scores_have_their_worked_values():
    matrix = [[80], [90, 70], [60, 75, 99]]
    assert final_score(matrix) == 78
    assert forgetting(matrix) == (30 - 5) / 2
    assert forgetting([[80]]) == 0
    assert learning_curve_area([(10, 50), (20, 80), (25, 100)]) == (500 + 800 + 500) / 25


def test_an_evaluation_scores_only_what_each_example_speaks_of():
    examples = [
        Example("to Oslo", "fly", [Slot("city", 3, 7)]),
        Example("to Rome", "fly"),
        Example("sing", out_of_scope=True),
        Example("in Lima", slots=[Slot("city", 3, 7)]),
    ]
    parses = [
        Parse("to Oslo", intent="fly").with_slots([Slot("city", 3, 7)]),
        Parse("to Rome", intent="stay").with_slots([Slot("city", 3, 7)]),
        Parse("sing"),
        Parse("in Lima", intent="stay"),
    ]
    result = evaluate(Answers(list(zip(examples, parses, strict=True)), {})).to_json()
    assert (result["accuracy"], result["refused"], result["slot_f1"]) == (66.67, 100, 66.67)
    assert result["intents"]["fly"] == {"support": 2, "precision": 100, "recall": 50, "f1": 66.67}
    assert result["confusions"] == [
        {"expected": "fly", "predicted": "stay", "count": 1, "example": "to Rome"}
    ]
