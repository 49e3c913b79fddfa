"""Which column, or key, holds what."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from everlearn.errors import DataError
from everlearn.limits import MAX_NAME_CHARACTERS
from everlearn.words import likeness

# For each field, names in falling order of trust. Two columns of one rank are ambiguous.
_USUAL = {
    "text": (
        "text",
        "utterance utterancetext userutterance utt sentence query userquery question phrase trainingphrase "
        "message usermessage usersays userinput",
        "example sample input prompt instruction",
    ),
    "intent": ("intent", "intentname intentlabel labeltext labelname", "label", "category class tag topic"),
    "slots": ("slots", "entities slotlabels slottags nertags biotags"),
    "out_of_scope": ("outofscope",),
    "metadata": ("metadata",),
    "tokens": ("tokens",),
}
_RANKS = {
    name + ending: (field, rank + penalty)
    for field, ranks in _USUAL.items()
    for rank, names in enumerate(ranks)
    for name in names.split()
    for ending, penalty in (("", 0.0), ("s", 0.5))
}


@dataclass(frozen=True)
class Columns:
    """Unusual names of columns or keys. Numbers, from 1, name the columns of a table with no header."""

    text: str | None = None
    intent: str | None = None
    slots: str | None = None
    sheet: str | None = None
    """The sheet to read in a workbook."""

    @property
    def named(self) -> dict[str, str]:
        return {
            field: str(name) for field, name in vars(self).items() if name is not None and field != "sheet"
        }


USUAL = Columns()


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", likeness(name[:MAX_NAME_CHARACTERS])) or name


def candidates(names: Sequence[str], columns: Columns) -> dict[str, list[int]]:
    """For each field, the places of the most trusted names that it has among these."""
    chosen = {_plain(name): (field, -1) for field, name in columns.named.items()}
    ranked: dict[str, dict[float, list[int]]] = {}
    for place, name in enumerate(map(_plain, names)):
        if meaning := chosen.get(name) or _RANKS.get(name):
            ranked.setdefault(meaning[0], {}).setdefault(meaning[1], []).append(place)
    return {field: ranks[min(ranks)] for field, ranks in ranked.items()}


def places(names: Sequence[str], columns: Columns) -> dict[str, int]:
    found = candidates(names, columns)
    for field, own in found.items():
        if len(own) > 1:
            cure = f"Choose with --{field}-column, or rename" if hasattr(columns, field) else "Rename"
            first, second = (names[place] for place in own[:2])
            raise DataError(f"Both {first!r} and {second!r} could be the {field}. {cure} one.")
    return {field: own[0] for field, own in found.items()}


def is_vague(name: object, columns: Columns) -> bool:
    """Whether a name is one of the least trusted for the intent."""
    field, rank = _RANKS.get(_plain(str(name)), (None, 0))
    return name != columns.intent and field == "intent" and rank >= len(_USUAL["intent"]) - 1


def missing(names: Sequence[str], columns: Columns) -> list[str]:
    """The columns that the user named and that are not among these."""
    present = set(map(_plain, names))
    return [name for name in columns.named.values() if _plain(name) not in present]
