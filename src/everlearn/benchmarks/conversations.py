"""The three dialogue corpora, as the seven tasks of TPEM and TCDR."""

import ast
import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from everlearn.benchmarks.corpora import Split
from everlearn.benchmarks.files import CorpusFiles
from everlearn.dialogues import Dialogue, Turn
from everlearn.formats.text import read_lines

TASKS = {
    "Schedule": ("smd", "#schedule#"),
    "Navigation": ("smd", "#navigate#"),
    "Weather": ("smd", "#weather#"),
    "Restaurant": ("multiwoz", "#restaurant#"),
    "Hotel": ("multiwoz", "#hotel#"),
    "Attraction": ("multiwoz", "#attraction#"),
    "CamRest": ("camrest", None),
}


def read_task(task: str, files: CorpusFiles, split: Split) -> list[Dialogue]:
    corpus, header = TASKS[task]
    types = {value: kind for kind, value, is_typed in reversed(list(_entities(corpus, files))) if is_typed}
    lines = read_lines(files.path(f"dialogue/{corpus}/{'dev' if split == 'valid' else split}.txt"))
    dialogues = []
    for block in (
        list(group) for has_text, group in groupby(lines, lambda line: bool(line.strip())) if has_text
    ):
        if header is None or block.pop(0).strip() == header:
            facts = [line.split()[1:] for line in block if line.startswith("0 ")]
            # In a forecast the relation would be a day, "low" or "high", which is no type.
            relations = {} if task == "Weather" else {fact[-1]: fact[-2] for fact in reversed(facts)}
            if turns := [_turn(line, relations, types) for line in block if not line.startswith("0 ")]:
                dialogues.append(Dialogue(turns, facts=facts))
    return dialogues


def _turn(line: str, relations: Mapping[str, str], types: Mapping[str, str]) -> Turn:
    user, system, gold = line.partition(" ")[2].split("\t")
    values: Sequence[str] = ast.literal_eval(gold)
    return Turn(user, system, {value: relations.get(value) or types.get(value, "entity") for value in values})


def lexicon(task: str, files: CorpusFiles) -> frozenset[str]:
    return frozenset(value for _, value, _ in _entities(TASKS[task][0], files))


def _entities(corpus: str, files: CorpusFiles) -> Iterator[tuple[str, str, bool]]:
    """Each type and value in order, and whether the value takes that type: of a place, only the name does."""
    for kind, entries in json.loads(files.path(f"dialogue/{corpus}/entities.json").read_bytes()).items():
        for entry in entries:
            for field, value in (entry if isinstance(entry, dict) else {kind: entry}).items():
                yield kind, value.lower().replace(" ", "_"), field == kind
