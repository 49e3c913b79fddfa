"""Input past a limit is refused, by a process that may use little memory and little CPU."""

import io
import itertools
import json
import re
import resource
import subprocess
import sys
import zipfile

import pytest

from everlearn import Bot, DataError, Example, Slot, convert
from everlearn.formats.text import read_lines
from everlearn.limits import MAX_FILE_BYTES, MAX_INTENTS, MAX_ROWS, MAX_SLOTS_IN_A_SKILL, MAX_TEXT_CHARACTERS
from tests.test_formats import CELLS, workbook

ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 30))
BLOCK = "nlu:\n- {}: a\n  examples: |\n    - {}\n"


def repacked(change):
    packed = io.BytesIO()
    source = zipfile.ZipFile(io.BytesIO(workbook(Data=CELLS)))
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as target:
        for name in source.namelist():
            content = source.read(name)
            target.writestr(name, change(content) if name.endswith("sheet1.xml") else content)
    return packed.getvalue()


def sparse(path):
    with path.open("wb") as file:
        file.truncate(10 * MAX_FILE_BYTES)


PAST = {
    "bytes.csv": (sparse, "100,000,000 bytes"),
    "lines.csv": (lambda: "\n" * 11_000_000, "lines"),
    "rows.csv": (lambda: "text,intent\n" + "a,b\n" * (MAX_ROWS + 1), "500,000 rows"),
    "rows.jsonl": (lambda: '{"text": "a", "intent": "b"}\n' * (MAX_ROWS + 2), "500,000 rows"),
    "rows.conll": (lambda: "a O\n\n" * (MAX_ROWS + 1), "500,000 rows"),
    "rows.yml": (lambda: BLOCK.format("intent", "a") + "    - a\n" * (MAX_ROWS + 1), "500,000 rows"),
    "wide.csv": (lambda: "text,intent" + ",a" * 20_000, "16,384 columns"),
    "lists.json": (lambda: '{"a": [' + "[]," * 10_000_000, "lists and objects"),
    "unbroken.conll": (lambda: "a O\n" * 2_000_000, "100,000 characters"),
    "brackets.yml": (lambda: BLOCK.format("regex", "[" * 90_000), "not a valid regular expression"),
    "text.csv": (lambda: "text,intent\n" + "[" * (MAX_TEXT_CHARACTERS + 1) + ",a", "line 2: This is past"),
    "turn.jsonl": (lambda: json.dumps({"turns": [{"user": "a" * 200_000}]}), "line 1: This is past"),
    "nesting.json": (lambda: '{"a":' * 100_000, "levels of nesting"),
    "metadata.json": (
        lambda: '{"text": "a", "intent": "b", "metadata": ' + "[" * 200 + "]" * 200 + "}",
        "nesting",
    ),
    "nesting.yml": (lambda: "nlu: " + "[" * 1_000_000, "levels of nesting"),
    "chain.yml": (
        lambda: "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(500)),
        "nesting",
    ),
    "aliases.yml": (lambda: ALIASES + "nlu: *a29\n", "YAML values"),
    "circle.yml": (lambda: "nlu: &a [*a]\n", "names nothing complete"),
    "endless.yml": (lambda: BLOCK.format("regex", "(a|aa)+$"), "line 4: The regular expression"),
    "unrolled.yml": (lambda: BLOCK.format("regex", "((a{999}){999}){999}"), "repeats written out"),
    "unpacks.xlsx": (lambda: repacked(lambda xml: xml + b" " * (MAX_FILE_BYTES + 1)), "when unpacked"),
    "far.xlsx": (lambda: repacked(lambda xml: xml.replace(b'row r="4"', b'row r="999999999999"')), "rows"),
    "entity.xlsx": (lambda: repacked(lambda xml: b'<!DOCTYPE a [<!ENTITY b "c">]>' + xml), "not a readable"),
}


def under_caps():
    resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))


@pytest.mark.parametrize("name", PAST)
def test_a_file_past_a_limit_is_refused_by_name(tmp_path, name):
    path, (make, message) = tmp_path / name, PAST[name]
    if make is sparse:
        sparse(path)
    else:
        path.write_bytes(content.encode() if isinstance(content := make(), str) else content)
    command = [sys.executable, "-m", "everlearn", "learn", tmp_path / "bot", path]
    result = subprocess.run(command, capture_output=True, text=True, preexec_fn=under_caps)
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 1), result.stderr[-500:]
    assert re.search(f"{name}.*{message}", result.stderr)
    assert list(tmp_path.iterdir()) == [path]


def test_a_source_that_never_ends_is_refused():
    with pytest.raises(DataError, match="500,000 rows"):
        convert(itertools.repeat(Example("a", "b")))


def test_a_line_to_parse_has_a_limit(tmp_path):
    sparse(path := tmp_path / "in.txt")
    with pytest.raises(DataError, match=r"line 1: .* characters in a line"):
        next(read_lines(path))


def test_too_many_labels_are_refused_before_any_training(tmp_path):
    with pytest.raises(DataError, match="intents in a bot"):
        Bot(tmp_path / "bot").learn(Example("a", str(n)) for n in range(MAX_INTENTS + 1))
    with pytest.raises(DataError, match="slots and roles in a skill"):
        Bot(tmp_path / "bot").learn(
            Example("a", slots=[Slot(str(n), 0, 1)]) for n in range(MAX_SLOTS_IN_A_SKILL + 1)
        )


def test_too_many_words_with_slots_are_refused_before_any_training(tmp_path):
    rows = (Example(f"{n} " + "a " * 10_000, slots=[Slot("n", 0, 1)]) for n in range(150))
    with pytest.raises(DataError, match="words in rows with slots"):
        Bot(tmp_path / "bot").learn(rows)


def test_the_longest_text_may_be_all_unclosed_marks(tmp_path):
    text = "[a](" * (MAX_TEXT_CHARACTERS // 4)
    (path := tmp_path / "a.csv").write_text(f"text,intent\n{text},a")
    assert json.loads(convert(path).text) == {"text": text, "intent": "a"}
