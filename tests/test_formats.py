"""Tables, JSON, BIO and Python's own objects. Rasa's files are in test_rasa.py."""

import csv
import io
import json
import os
import re
import tempfile
import threading
from datetime import datetime
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from everlearn import Columns, DataError, Dialogue, Example, Slot, UsageError, convert
from everlearn.formats.conversations import read_questions, read_table
from everlearn.formats.gathering import gather
from everlearn.words import word_spans
from tests.toys import marked, read_examples

CLEAN = 'text,intent\n"fly to [Zürich](city), please",book\nNA,no\n007,404\n'
EXAMPLES = [marked("fly to [Zürich](city), please", "book"), marked("NA", "no"), marked("007", "404")]
CELLS = list(csv.reader(io.StringIO(CLEAN)))
DIALOGUE = {"kb": [{"name": "Casa Lupe"}], "turns": [{"user": "Hi", "system": "Hello"}]}


def read(content, name="rows.csv", reader=None, **columns):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return reader(path) if reader else [row for _, row in gather(path, Columns(**columns)).examples]


def workbook(change=lambda book: None, **sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    change(book)
    book.save(file)
    return file.getvalue()


@given(
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
    st.sampled_from([[], [["Examples"], []], [["Exported by", "sales"], ["Text"], ["", ""]]]),
    st.sampled_from([("text", "intent"), ("Utterance ", "LABEL"), ("User Says", "Intent_Name")]),
    st.permutations([0, 1, 2]),
    st.sampled_from(["rows.csv", "rows.TSV", "rows.txt"]),
)
def test_a_table_reads_the_same_however_it_is_saved(
    separator, ending, encoding, quoting, title, header, order, name
):
    rows = [[[*row, "note"][place] for place in order] for row in [header, *CELLS[1:]]]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=ending, quoting=quoting)
    writer.writerows([*title, *rows[:2], [], ["", "", ""], *rows[2:]])
    assert read(text.getvalue().encode(encoding), name) == EXAMPLES


def test_excel_is_told_the_separator_and_files_are_joined():
    assert read("sep=,\n" + CLEAN + CLEAN) == EXAMPLES * 2


def test_tab_separated_text_may_hold_bare_quotes():
    assert read('text\tintent\n"hi" he said\tquote\n', "a.tsv") == [Example('"hi" he said', "quote")]


def test_a_table_with_no_mark_says_nothing_of_slots_and_a_link_is_no_mark():
    (example,) = read("text,intent\nsee [this](https://example.org) and [1][2],help\n")
    assert (example.text, example.slots) == ("see [this](https://example.org) and [1][2]", None)


def test_a_spreadsheet_error_stays_text_with_a_warning(caplog):
    assert read("text,intent\n#NAME?,greet\n") == [Example("#NAME?", "greet")]
    assert "errors were read as text (1)" in caplog.text


def test_options_name_unusual_columns_or_number_them():
    body = CLEAN.partition("\n")[2]
    assert read("Frage,Thema\n" + body, text="frage", intent="Thema") == EXAMPLES
    assert read(body, text="1", intent="2") == EXAMPLES
    assert read('{"q": "hi", "a": "greet"}', "a.json", text="q", intent="a") == [Example("hi", "greet")]


def test_marks_beside_an_unusual_column_get_a_warning(caplog):
    assert read("text,Thema\nto [Oslo](city),fly\n") == [marked("to [Oslo](city)")]
    assert "--intent-column names one of these (1): 'Thema'" in caplog.text


def test_a_table_may_give_tags_and_refusals():
    assert read("utterance,slot_labels,out of scope\nto New York,O B-city I-city,\nmoo,,TRUE\n") == [
        marked("to [New York](city)"),
        Example("moo", out_of_scope=True),
    ]


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("text,intent\nhi,greet\nwell, hello,greet\n", "a.csv", "a.csv, line 3: this row has 3 cells"),
        ('text,intent\n"hi,greet\nbye,leave\n', "a.csv", "line 2: a cell begins with a quote"),
        ("text,intent\nhi,greet\nhello,\n", "a.csv", "line 3: The row has no intent"),
        ("text,intent\n,greet\n", "a.csv", "line 2: The text is missing"),
        ("hi,greet\nbye,leave\n", "a.csv", "line 1: No column is named like text"),
        ("text,Thema\nhi,greet\n", "a.csv", "--intent-column"),
        ("query,message,intent\na,b,c\n", "a.csv", "Both 'query' and 'message' could be the text"),
        ("text,intent\nto [Oslo]{city},fly\n", "a.csv", "line 2: The mark '{city}' is not valid JSON"),
        ("text,intent\ncafé,drink\n".encode("cp1252"), "a.csv", "line 2: this is not UTF-8"),
        ("text,intent\n", "a.csv", "a.csv has no examples"),
        (CLEAN, "a.xls", "Save it as .xlsx"),
        (
            '[\n{"text": "a", "intent": "b"},\n{"text": "c"}\n]',
            "a.json",
            "line 3: The example teaches nothing",
        ),
        ('[\n{"text": "a", "intent": "b"},\n', "a.json", 'no closing "]"'),
        ("to O\nOslo city\n", "a.conll", "line 2: expected a word and its tag"),
    ],
    ids=lambda value: str(value)[:25],
)
def test_a_doubtful_file_gets_its_line_and_cause(content, name, message):
    with pytest.raises(DataError, match=re.escape(message)):
        read(content, name)


def test_a_workbook_gives_what_its_cells_show(caplog):
    def padded(book):
        book["Data"]["B5"].number_format = "000"

    rows = [
        ["Title"],
        *([None, *row] for row in CELLS[:3]),
        [None, 7, 404.0],
        [None, datetime(2024, 5, 6), True],
    ]
    content = workbook(padded, Notes=[["Made in May"]], Data=rows)
    assert read(content, "a.xlsx") == [*EXAMPLES, marked("2024-05-06", "TRUE")]
    assert "'Notes'" in caplog.text


def test_of_two_sheets_of_examples_the_user_chooses():
    content = workbook(train=CELLS, test=CELLS[:2])
    with pytest.raises(DataError, match="--sheet from: 'train', 'test'"):
        read(content, "a.xlsx")
    assert read(content, "a.xlsx", sheet="test") == EXAMPLES[:1]


@pytest.mark.parametrize(
    "write",
    [
        lambda rows: "\r\n\n".join(map(json.dumps, rows)),
        lambda rows: "\n".join(json.dumps(row, indent=2) for row in rows),
        lambda rows: json.dumps(rows, indent=2),
        lambda rows: json.dumps({"examples": rows}),
    ],
)
def test_json_of_any_usual_shape_gives_examples_and_dialogues(write):
    content = write([*(example.to_json() for example in EXAMPLES), DIALOGUE]).encode("utf-16")
    assert read(content, "a.json", read_examples) == [*EXAMPLES, Dialogue.from_json(DIALOGUE)]


def test_json_tells_no_slots_from_silence_and_takes_offsets_with_a_point():
    rows = [
        {"text": " [a](b)", "intent": "b", "intents": ["c"], "turns": 3},
        {"text": "a", "slots": [], "category": "not an intent"},
        {"text": "to Oslo", "slots": [{"name": "city", "start": 3.0, "end": 7.0}]},
    ]
    assert read(json.dumps(rows), "a.json") == [
        Example(" [a](b)", "b"),
        marked("a"),
        marked("to [Oslo](city)"),
    ]


def test_offsets_that_miss_their_value_get_a_warning(caplog):
    gather({"text": "🎉 Oslo now", "slots": [{"name": "city", "start": 3, "end": 7, "value": "Oslo"}]})
    assert "count code points from 0 (1): Row 1" in caplog.text


def test_a_pipe_is_read_by_its_content(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=['{"text": "hi", "intent": "greet"}\n']).start()
    assert read_examples(pipe) == [Example("hi", "greet")]


@pytest.mark.parametrize(
    "content",
    [
        "-DOCSTART- -X- O\n\n# intent = go\nto IN O\nNew NNP B-city\nYork NNP I-city\nOslo NNP B-city\n\n\n",
        "# intent: go\nO\tto\nB-city\tNew\nE-city\tYork\nS-city\tOslo",
        "# intent = go\n1\tto\tgo\tO\n2\tNew\tgo\tI-city\n3\tYork\tgo\tL-city\n4\tOslo\tgo\tU-city\n",
        "to:O New:B-city York:I-city Oslo:B-city <=> go\n",
    ],
)
def test_tagged_words_give_neighbouring_values_apart(content):
    assert read(content, "train.txt") == [marked("to [New York](city) [Oslo](city)", "go")]


def test_tagged_words_keep_the_spacing_of_their_text_or_script():
    assert read("# text = to Oslo?\nto O\nOslo B-city\n? O\n\n去 O\n北 B-city\n京 I-city\n", "a.bio") == [
        marked("to [Oslo](city)?"),
        marked("去[北京](city)"),
    ]


def test_a_corpus_folder_is_read_one_split_at_a_time(tmp_path):
    (split := tmp_path / "train").mkdir()
    for name, text in {"seq.in": "to  Oslo \nmoo\n", "seq.out": "O B-city\nO\n", "label": "go\noos"}.items():
        (split / name).write_text(text)
    expected = [marked("to  [Oslo](city)", "go"), Example("moo", slots=[], out_of_scope=True)]
    assert read_examples(split) == read_examples(split / "seq.in") == expected
    with pytest.raises(DataError, match=r"Give the one that you mean: .*train"):
        read_examples(tmp_path)
    (split / "label").write_text("go\n")
    with pytest.raises(DataError, match=r"seq\.in has 2, label has 1"):
        read_examples(split)


def test_mappings_frames_and_data_sets_are_sources():
    import datasets
    import pandas as pd

    rows = [example.to_json() for example in EXAMPLES]
    labelled = datasets.Dataset.from_list(rows).rename_column("intent", "label").class_encode_column("label")
    assert labelled[0]["label"] == 1
    from_csv = pd.read_csv(io.StringIO(CLEAN), dtype=str, keep_default_na=False)
    for source in (iter(rows), pd.DataFrame(rows), from_csv, labelled, labelled.to_iterable_dataset()):
        assert [row for _, row in gather(source).examples] == EXAMPLES
    for source in ([DIALOGUE], pd.DataFrame([DIALOGUE]), datasets.Dataset.from_list([DIALOGUE])):
        assert gather(source).dialogues == [("default", Dialogue.from_json(DIALOGUE))]

    tags = datasets.List(datasets.ClassLabel(names=["O", "B-city"]))
    words = datasets.Dataset.from_dict({"tokens": [["to", "Oslo"]], "ner_tags": [[0, 1]]}).cast_column(
        "ner_tags", tags
    )
    assert gather(words).examples[0][1] == marked("to [Oslo](city)")
    with pytest.raises(DataError, match=r"row 1: The text is missing.*keep_default_na"):
        gather(pd.read_csv(io.StringIO(CLEAN)))
    with pytest.raises(DataError, match="Give the one that you mean: train"):
        gather(datasets.DatasetDict(train=labelled))


awkward = st.lists(
    st.sampled_from([*"ab é[](){}:,;\"'=-#\\\t\n\u2028😀", "[a](b)", "\\u00e9"]), min_size=1, max_size=8
)
texts = awkward.map("".join).filter(str.strip)
names = texts.map(lambda name: " ".join(name.split())) | st.sampled_from(["no", "007", "1e3", "null", "#N/A"])


@st.composite
def examples(draw):
    text = draw(texts)
    spans = [(a, b) for b in range(len(text) + 1) for a in range(b) if text[a:b].strip()]
    details = st.tuples(st.none() | names, st.none() | names, st.none() | names | st.integers(0, 9))
    slot = st.builds(
        lambda name, span, rest: Slot(name, *span, *rest), names, st.sampled_from(spans), details
    )
    intent, slots = draw(st.none() | names), draw(st.none() | st.lists(slot, max_size=3))
    is_outside = intent is None and (slots is None or draw(st.booleans()))
    return Example(
        text, intent, slots, is_outside, draw(st.none() | st.dictionaries(names, names, min_size=1))
    )


@settings(max_examples=150)
@given(st.lists(examples(), min_size=1, max_size=3), st.sampled_from(["jsonl", "csv"]))
def test_json_lines_and_csv_hold_every_example(rows, to):
    converted = convert(rows, to)
    assert [row.to_json() for row in read(converted.text, f"a.{to}")] == [row.to_json() for row in rows]
    assert all("synonyms" in loss for loss in converted.dropped)
    cells = [cell for row in csv.reader(io.StringIO(converted.text)) for cell in row]
    assert to != "csv" or not any(cell.lstrip().startswith(tuple("=+-@")) for cell in cells)


@settings(max_examples=150)
@given(examples())
def test_rasa_holds_an_example_or_convert_says_what_it_dropped(row):
    converted = convert([Example("x", "x", [Slot("x", 0, 1)]), row], "rasa")
    found = read(converted.text, "a.yml")[1:]
    assert (found == [row]) == (not converted.dropped)


def test_convert_prints_the_file_and_tells_its_losses_apart(cli, tmp_path):
    (path := tmp_path / "a.csv").write_text("Frage,intent,owner\n=1+1,sum,me\n")
    outcome = cli("convert", path, "--to", "csv", "--text-column", "Frage")
    assert (outcome.out, "'owner'" in outcome.err) == ("text,intent\n'=1+1,sum\n", True)
    assert cli("convert", path, "--text-column", "Frage").rows == [{"text": "=1+1", "intent": "sum"}]
    assert "no column 'Farge'" in cli("convert", path, "--text-column", "Farge").err


def test_only_json_lines_hold_dialogues():
    assert json.loads(convert(DIALOGUE).text) == DIALOGUE
    assert convert([DIALOGUE, *EXAMPLES], "csv").dropped == ["dialogues, which only jsonl holds (1)"]
    with pytest.raises(UsageError, match="--to jsonl"):
        convert(DIALOGUE, "rasa")


def test_names_that_look_the_same_are_one_and_near_ones_get_a_warning(caplog):
    rows = [Example("a", "cafe\u0301"), Example("b", "café"), Example("c", "Café")]
    assert [json.loads(line)["intent"] for line in convert(rows).text.splitlines()] == [
        "café",
        "café",
        "Café",
    ]
    assert "'café' and 'Café'" in caplog.text


PIECES = {
    "a.csv": 'text~intent~slots~tokens~,~;~\t~"~[a](b)~[~{~}~]~null~O',
    "a.conll": "O~B-x~I-~word~1~ ~\t~# text = ~# intent = ~-DOCSTART-",
    "a.txt": ":O~:B-x~word~ <=> ~ ~{~nlu:~sep=~text~,",
    "a.yml": "nlu:\n~- intent: ~- regex: ~- lookup: a~  examples: ~|~    - ~[a]~(~{~*a~&a ~responses:~<<: ",
}


def outcome_of(content, name, reader=read_examples):
    """Anything but rows, or an error that names the file, fails the test."""
    try:
        return isinstance(read(content, name, reader), list | tuple)
    except DataError as error:
        return name in str(error)


@pytest.mark.parametrize("name", PIECES)
@settings(max_examples=250)
@given(data=st.data())
def test_any_text_is_rows_or_an_error_that_names_the_file(name, data):
    start = data.draw(
        st.sampled_from(["", "text,intent,slots\n", "nlu:\n- intent: a\n  examples: |\n    - "])
    )
    pieces = data.draw(st.lists(st.sampled_from([*PIECES[name].split("~"), "\n", "\0", "é"]), max_size=14))
    assert outcome_of(start + "".join(pieces), name)
    assert outcome_of(start + "".join(pieces), name, read_table)


KEYS = (
    "text intent slots out_of_scope metadata tokens tags name entity start end value role turns kb facts user"
)
RASA_KEYS = "common_examples entities entity_synonyms synonyms lookup_tables elements regex_features pattern"
json_values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-1, 3)
    | st.floats()
    | st.sampled_from(["", "ab c", "O", "(", "\ud800"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(f"{KEYS} {RASA_KEYS}".split()), inner, max_size=4)
    ),
    max_leaves=8,
)


@settings(max_examples=250)
@given(json_values, st.sampled_from(KEYS.split()), st.sampled_from(RASA_KEYS.split()))
def test_any_json_is_rows_or_an_error_that_names_the_file(value, key, rasa_key):
    slot = {"name": "a", "start": 0, "end": 2}
    for row in (
        value,
        {"text": "ab c", "intent": "a", key: value},
        {"tokens": ["a"], key: value},
        {"text": "ab c", "slots": [slot | {key: value}]},
        DIALOGUE | {key: value},
        {"rasa_nlu_data": {rasa_key: [{"text": "ab c", "name": "a", key: value, "pattern": value}]}},
    ):
        assert outcome_of(json.dumps(row), "a.json")
    assert outcome_of(json.dumps(value), "a.json", read_table)


@given(st.integers(0, 4000), st.binary(min_size=1, max_size=4))
def test_a_damaged_workbook_is_rows_or_an_error_that_names_the_file(place, noise):
    content = workbook(Data=CELLS)
    assert outcome_of(content[:place] + noise + content[place + len(noise) :], "a.xlsx")


TABLE = [{"name": "Casa, Lupe", "code": "007", "area": "NA"}, {"name": "Oak", "code": "no"}]


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ('name,code,area\n"Casa, Lupe",007,NA\n\nOak,no\n', "kb.csv"),
        ("Places\r\nname;code;area;\r\nCasa, Lupe;007;NA;\r\nOak;no;;\r\n".encode("utf-16"), "kb.csv"),
        ("Exported by\tme\n\n\tname\tcode\tarea\n0\tCasa, Lupe\t007\tNA\n1\tOak\tno\n", "kb.txt"),
        (
            workbook(Notes=[["Made in May"]], Data=[list(TABLE[0]), *(list(r.values()) for r in TABLE)]),
            "kb.xlsx",
        ),
        (json.dumps(TABLE), "kb.json"),
        (json.dumps({"kb": TABLE}), "kb.json"),
        ("\n".join(map(json.dumps, TABLE)), "kb.jsonl"),
    ],
    ids=range(7),
)
def test_a_table_to_talk_about_reads_the_same_from_any_file(content, name):
    assert list(read(content, name, read_table)) == TABLE


def test_a_doubtful_table_names_its_line_and_an_empty_one_is_allowed(caplog):
    with pytest.raises(DataError, match="line 3: a cell of this row has no column name"):
        read("name,area\nOak,north\nCasa, Lupe,south\n", "kb.csv", read_table)
    with pytest.raises(DataError, match="line 1: two columns are named 'name'"):
        read("name,name\na,b\n", "kb.csv", read_table)
    assert read("name,area\n", "kb.csv", read_table) == read("", "kb.csv", read_table) == ()
    assert len(read("name,price\n,(EUR)\nOak,4\nTotal,4\n", "kb.csv", read_table)) == 3
    assert all(doubt in caplog.text for doubt in ("has no rows", "holds units", "holds totals"))


def test_questions_share_a_large_table_and_an_answered_one_names_its_line():
    question = json.dumps({"kb": [{"name": f"place {n}"} for n in range(10_000)], "turns": [{"user": "Hi"}]})
    first, second = read(f"{question}\n{question}", "q.jsonl", lambda path: list(read_questions(path)))
    assert (len(first.kb), first.kb is second.kb) == (10_000, True)
    with pytest.raises(DataError, match=r"q\.jsonl, line 3: The last turn has"):
        read(f"{question}\n\n{json.dumps(DIALOGUE)}", "q.jsonl", lambda path: list(read_questions(path)))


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
