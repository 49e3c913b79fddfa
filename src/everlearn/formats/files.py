"""The right reader for a path."""

import re
from pathlib import Path

from everlearn.errors import DataError
from everlearn.formats import bio
from everlearn.formats.columns import USUAL, Columns
from everlearn.formats.contents import Contents
from everlearn.formats.json_files import read_json
from everlearn.formats.tables import read_sheet, read_text_table
from everlearn.formats.text import read_text
from everlearn.formats.workbooks import WORKBOOK_SUFFIXES
from everlearn.limits import MAX_FILE_BYTES, MAX_JSON_LINES_BYTES

_KINDS = {
    ".csv": "table",
    ".tsv": "table",
    ".json": "json",
    ".jsonl": "json",
    ".ndjson": "json",
    ".yml": "yaml",
    ".yaml": "yaml",
    ".conll": "conll",
    ".bio": "conll",
    ".iob": "conll",
}
_FENCE = "```"


def read_path(path: Path, columns: Columns = USUAL) -> Contents:
    contents = Contents()
    if path.name == bio.WORDS_FILE and path.is_file():
        bio.read_sequences(path.parent, contents)
    elif path.is_dir():
        _read_folder(path, contents)
    elif path.suffix.lower() in WORKBOOK_SUFFIXES:
        read_sheet(path, contents, columns)
    else:
        _read_text_file(path, contents, columns)
    if contents.is_rasa:
        contents.settle_as_rasa()
    if not contents.rows and not contents.lexicon:
        hint = " ".join(contents.warnings()) or (
            "Give Rasa's data folder, a folder with a seq.in, or the files themselves."
            if path.is_dir()
            else 'Give rows of text and intent, or in YAML an "nlu:" list.'
        )
        raise DataError(f"{path} has no examples. {hint}")
    return contents


def _read_folder(folder: Path, contents: Contents) -> None:
    from everlearn.formats.rasa_projects import read_rasa_folder

    if (folder / bio.WORDS_FILE).exists():
        bio.read_sequences(folder, contents)
    elif splits := sorted(str(path.parent) for path in folder.glob(f"*/{bio.WORDS_FILE}")):
        raise DataError(f"{folder} holds a corpus's splits. Give the one that you mean: {', '.join(splits)}.")
    else:
        read_rasa_folder(folder, contents)


def text_and_kind(path: Path) -> tuple[str, str]:
    """The kind goes by the suffix. A pipe, a .txt file and the like go by their content."""
    suffix = path.suffix.lower()
    text = read_text(path, MAX_JSON_LINES_BYTES if suffix in (".jsonl", ".ndjson") else MAX_FILE_BYTES)
    if text.startswith(_FENCE):
        raise DataError(f"{path}, line 1: this is a Markdown code fence. Delete it, and the one at the end.")
    if suffix == ".md":
        raise DataError(f"{path}: Markdown is not read. `rasa data convert nlu` in Rasa 2 makes YAML of it.")
    if _KINDS.get(suffix, "table") != "table" or suffix == ".csv":
        return text, _KINDS[suffix]
    if re.match(r"\s*[\[{]", text) and suffix != ".tsv" and not bio.looks_like_conll(text):
        return text, "json"
    if re.search(r"^nlu:", text[:10_000], re.MULTILINE):
        return text, "yaml"
    if re.match(rf"\s*+.*?:(O|[BI]-\S+){bio.PAIRS_ARROW}", text[:10_000]):
        return text, "pairs"
    return text, "conll" if bio.looks_like_conll(text) else "table"


def _read_text_file(path: Path, contents: Contents, columns: Columns) -> None:
    text, kind = text_and_kind(path)
    if kind == "table" or (columns.named and path.suffix.lower() == ".tsv"):
        read_text_table(path, text, contents, columns)
    elif kind == "json":
        read_json(path, text, contents, columns)
    elif kind == "yaml":
        from everlearn.formats.rasa_yaml import read_rasa_yaml

        read_rasa_yaml(path, text, contents)
    else:
        (bio.read_conll if kind == "conll" else bio.read_pairs)(path, text, contents)
