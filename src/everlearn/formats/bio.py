"""Words with a tag each: CoNLL-style files, and the `seq.in` folders of the corpora."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import regex

from everlearn.errors import DataError, located
from everlearn.examples import Example, Slot
from everlearn.formats.contents import Contents
from everlearn.formats.text import at_line, read_text
from everlearn.limits import MAX_TEXT_CHARACTERS, check_rows
from everlearn.words import UNSPACED

WORDS_FILE = "seq.in"
PAIRS_ARROW = " <=> "
_TAG = re.compile(r"O|[BIESLU]-\S.*")
_COMMENT = re.compile(r"#\s*([\w-]+)\s*[=:]\s*(.*)")
_FIELD = re.compile(r"[^ \t]+")
_JOINS = regex.compile(f"[{UNSPACED}]{{2}}")


def from_bio(words: Sequence[str], tags: Sequence[str], text: str | None = None) -> Example:
    """BIOES and BILOU tags are read too. Without a `text` that holds the words, they are joined."""
    if len(words) != len(tags):
        raise DataError(f"There are {len(words)} words and {len(tags)} tags. Give each word one tag.")
    if text is None or (starts := _starts(words, text)) is None:
        gaps = (
            "" if _JOINS.fullmatch(a[-1:] + b[:1]) else " "
            for a, b in zip(words, [*words[1:], ""], strict=False)
        )
        text = "".join(word + gap for word, gap in zip(words, gaps, strict=False)).removesuffix(" ")
        starts = _starts(words, text) or []
    slots: list[Slot] = []
    for word, start, tag, before in zip(words, starts, tags, ["O", *tags], strict=False):
        if not _TAG.fullmatch(tag):
            raise DataError(f"{tag[:80]!r} is no tag. Write O, or B- or I- and a slot's name.")
        if tag[0] in "IEL" and before[0] in "BI" and before[2:] == tag[2:]:
            slots[-1] = Slot(tag[2:], slots[-1].start, start + len(word))
        elif tag != "O":
            slots.append(Slot(tag[2:], start, start + len(word)))
    return Example(text, slots=slots)


def _starts(words: Sequence[str], text: str) -> list[int] | None:
    starts, position = [], 0
    for word in words:
        if (start := text.find(word, position)) < 0:
            return None
        starts.append(start)
        position = start + len(word)
    return starts


def from_pairs(line: str) -> Example:
    """The MIT corpora's `to:O Oslo:B-city <=> intent`."""
    pairs, _, intent = line.partition(PAIRS_ARROW)
    parts = [pair.rpartition(":") for pair in pairs.split()]
    example = from_bio([word for word, _, _ in parts], [tag for _, _, tag in parts])
    return example if intent.strip() in ("", "<NULL>") else replace(example, intent=intent.strip())


def read_pairs(path: Path, text: str, contents: Contents) -> None:
    with located(path):
        check_rows(text.count(PAIRS_ARROW))
    for number, line in enumerate(text.split("\n"), start=1):
        if line.strip():
            with located(at_line(path, number)):
                contents.add(from_pairs(line))


def looks_like_conll(text: str) -> bool:
    lines = (line for line in text[:10_000].split("\n") if not line.startswith(("#", "-DOCSTART-")))
    fields = next(filter(None, map(_FIELD.findall, lines)), [])
    return len(fields) > 1 and any(_TAG.fullmatch(field) for field in (fields[0], fields[-1]))


def read_conll(path: Path, text: str, contents: Contents) -> None:
    with located(path):
        check_rows(len(re.findall(r"\S\n\n", text)))
    for comments, lines in _sentences(text):
        # The MIT files put the tag first, and CoNLL-U-like files a running number.
        tagged = [sum(bool(_TAG.fullmatch(fields[at])) for _, fields in lines) for at in (0, -1)]
        is_numbered = all(len(f) > 2 and f[0] == str(place) for place, (_, f) in enumerate(lines, start=1))
        word_at, tag_at = (-1, 0) if tagged[0] > tagged[1] else (int(is_numbered), -1)
        for number, fields in lines:
            if len(fields) < 2 or not _TAG.fullmatch(fields[tag_at]):
                raise DataError(f'{at_line(path, number)}: expected a word and its tag, like "Oslo B-city".')
        with located(at_line(path, lines[0][0])):
            words, tags = ([fields[at] for _, fields in lines] for at in (word_at, tag_at))
            contents.add(replace(from_bio(words, tags, comments.get("text")), intent=comments.get("intent")))


def _sentences(text: str) -> Iterator[tuple[dict[str, str], list[tuple[int, list[str]]]]]:
    comments: dict[str, str] = {}
    lines: list[tuple[int, list[str]]] = []
    for number, line in enumerate([*text.split("\n"), ""], start=1):
        line = line.strip()
        fields = (
            [field.strip() for field in line.split("\t") if field] if "\t" in line else _FIELD.findall(line)
        )
        if comment := _COMMENT.fullmatch(line):
            comments[comment[1].lower()] = comment[2]
        elif not fields:
            if lines:
                yield {key: value for key, value in comments.items() if value}, lines
                comments, lines = {}, []
        elif fields[0] != "-DOCSTART-" and (line[0] != "#" or _TAG.fullmatch(fields[-1])):
            lines.append((number, fields))
            if len(lines) > MAX_TEXT_CHARACTERS:  # Too long already, so the reader will refuse it.
                yield comments, lines


def read_sequences(folder: Path, contents: Contents) -> None:
    """Line by line, `seq.in` has the texts, `label` the intents and `seq.out` the tags."""
    files = {
        name: read_text(folder / name).rstrip().split("\n")
        for name in (WORDS_FILE, "label", "seq.out")
        if (folder / name).exists()
    }
    with located(folder):
        check_rows(len(files[WORDS_FILE]))
        if len(files) == 1:
            raise DataError(f"{WORDS_FILE} alone teaches nothing. Put label or seq.out beside it.")
        if len(set(map(len, files.values()))) > 1:
            sizes = ", ".join(f"{name} has {len(lines):,}" for name, lines in files.items())
            raise DataError(
                f"Its files differ in their number of lines: {sizes}. Give each text one line in each."
            )
    for number, lines in enumerate(zip(*files.values(), strict=True), start=1):
        row = dict(zip(files, map(str.strip, lines), strict=True))
        if any(row.values()):
            with located(at_line(folder / WORDS_FILE, number)):
                text, intent = row[WORDS_FILE], row.get("label") or None
                slots = None
                if "seq.out" in row:
                    slots = from_bio(_FIELD.findall(text), row["seq.out"].split(), text).slots
                is_outside = intent == "oos"  # CLINC150's name for out of scope.
                contents.add(Example(text, None if is_outside else intent, slots, is_outside))
