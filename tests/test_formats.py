import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from everlearn import DataError, Example, Slot
from everlearn.formats import read_examples
from everlearn.words import word_spans

words = st.text(min_size=1).filter(str.strip)
json_values = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 5) | st.floats() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["name", "start", "end"]), inner)
    ),
    max_leaves=6,
)


def read(content):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rows.jsonl"
        path.write_bytes(content)
        return read_examples(path)


@given(
    words,
    words,
    words.map(str.strip),
    st.sampled_from(["\n", "\r\n", "\n\n  \n"]),
    st.sampled_from(["utf-8", "utf-8-sig"]),
)
def test_an_example_survives_a_file_however_it_is_saved(before, value, name, ending, encoding):
    example = Example(before + value, name, [Slot(name, len(before), len(before + value))])
    line = json.dumps(example.to_json(), ensure_ascii=False) + ending
    assert read((line * 2).encode(encoding)) == [example, example]


@given(
    st.dictionaries(st.sampled_from(["text", "intent", "slots", "out_of_scope"]), json_values)
    | json_values.filter(lambda value: value != [])
)
def test_any_json_is_an_example_or_an_error_that_names_the_line(row):
    try:
        outcome = read(b"\n" + json.dumps(row).encode())[0].text
    except DataError as error:
        outcome = str(error)
    assert "rows.jsonl, line 2" in outcome or outcome == row["text"]


def test_offsets_may_be_written_with_a_point():
    (example,) = read(b'{"text": "to Oslo", "slots": [{"name": "city", "start": 3.0, "end": 7.0}]}')
    assert example.slots == (Slot("city", 3, 7),)


def test_no_slots_differs_from_saying_nothing_of_them():
    silent, none = read(b'{"text": "a", "intent": "b"}\n{"text": "a", "slots": []}')
    assert (silent.slots, none.slots) == (None, ())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("to Oslo?", ["to", "Oslo", "?"]),
        ("从北京到", ["从", "北", "京", "到"]),
        ("at 7pm", ["at", "7", "pm"]),
        ("Zu\u0308rich 👍🏽 हिन्दी", ["Zu\u0308rich", "👍🏽", "हिन्दी"]),
    ],
)
def test_words_end_where_a_value_may(text, expected):
    assert [text[start:end] for start, end in word_spans(text)] == expected
