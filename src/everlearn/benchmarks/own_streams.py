"""A stream of a user's own files, from a YAML list of its lessons."""

import hashlib
import json
import random
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from everlearn.benchmarks.corpora import Split
from everlearn.benchmarks.streams import Stage, in_order
from everlearn.errors import DataError, located
from everlearn.examples import Example, Slot, check_name
from everlearn.formats.gathering import gather
from everlearn.formats.text import read_text

_MAX_BYTES = 2**20
_HELD_OUT_SHARE = 0.2
_HOW = "List one lesson a line, as `- cards.csv` or `- {train: cards.csv, test: more.csv, skill: cards}`."


class _Entry(BaseModel):
    model_config = ConfigDict(extra="forbid")

    train: str
    test: str | None = None
    valid: str | None = None
    skill: str | None = None


def load_own_stream(path: Path, order: int, split: Split) -> list[Stage]:
    stages = []
    for number, entry in enumerate(_entries(path), start=1):
        with located(f"{path}, lesson {number}"):
            stages.append(stage := _stage(entry, path.parent, split))
            if stage.skill in (earlier.skill for earlier in stages[:-1]):
                raise DataError(f"An earlier lesson is named {stage.skill!r} too. Give this one a `skill`.")
            if stage.has_dialogues != stages[0].has_dialogues:
                raise DataError("A stream holds examples or dialogues. Make one stream of each.")
    return in_order(stages, order)


def fingerprint(stages: list[Stage]) -> str:
    """The same in every order."""
    rows = [[s.skill, *([row.to_json() for row in side] for side in (s.train, s.test))] for s in stages]
    return hashlib.sha256(json.dumps(sorted(rows)).encode()).hexdigest()


def _entries(path: Path) -> list[_Entry]:
    text = read_text(path, _MAX_BYTES)
    try:
        listed = yaml.load(text, yaml.BaseLoader)  # This loader makes nothing but text, lists and maps.
        if isinstance(listed, list) and listed:
            return [_Entry.model_validate({"train": row} if isinstance(row, str) else row) for row in listed]
        fault = "This is not a list"
    except ValidationError as error:
        fault = " ".join([*map(str, error.errors()[0]["loc"]), error.errors()[0]["msg"].lower()])
    except (yaml.YAMLError, RecursionError) as error:
        fault = " ".join(str(error).split())
    raise DataError(f"{path}: {fault}. {_HOW}")


def _stage(entry: _Entry, folder: Path, split: Split) -> Stage:
    stem, train = _rows(folder / entry.train)
    check_name(skill := entry.skill or stem, "The skill's name")
    train, test = (train, _rows(folder / entry.test)[1]) if entry.test else _held_out(train)
    if split == "valid":
        train, test = (train, _rows(folder / entry.valid)[1]) if entry.valid else _held_out(train)
    if len({type(row) for row in train + test}) > 1:
        raise DataError("Its files hold both examples and dialogues. Keep one kind.")
    return Stage(skill, train, test)


def _rows(path: Path) -> tuple[str, list[Any]]:
    gathered = gather(path)
    if not (named := [*gathered.examples, *gathered.dialogues]):
        raise DataError(f"{path} has no examples. Give a file that has some.")
    has_slots = any(example.slots for _, example in gathered.examples)
    rows = (_plain(row, has_slots) if isinstance(row, Example) else row for _, row in named)
    return named[0][0], list(dict.fromkeys(rows))


def _plain(example: Example, has_slots: bool) -> Example:
    """Scores know nothing of roles, groups and synonyms."""
    if example.slots is None or (example.gives_intent and not has_slots):
        return replace(example, slots=None)
    return replace(example, slots=[Slot(slot.name, slot.start, slot.end) for slot in example.slots])


def _held_out(rows: list[Any]) -> tuple[list[Any], list[Any]]:
    """A fifth of each intent's rows, the same in every run."""
    by_intent: dict[str | None, list[Any]] = {}
    for row in random.Random(0).sample(rows, len(rows)):
        by_intent.setdefault(getattr(row, "intent", None), []).append(row)
    held = {row for own in by_intent.values() for row in own[: round(_HELD_OUT_SHARE * len(own))]}
    if not held:
        raise DataError(
            "It has too few rows to hold some out. Give it `test` and `valid` files, or more rows."
        )
    return [row for row in rows if row not in held], [row for row in rows if row in held]
