"""Dialogues over a table, and a bot's replies, as plain data."""

import math
import reprlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from everlearn.errors import DataError
from everlearn.examples import check_text

MAX_TABLE_ROWS = 100_000
MAX_COLUMNS = 200
MAX_TURNS = 10_000

_SHAPE = '{"kb": [{"name": "Casa Lupe"}], "turns": [{"user": "Hi", "system": "Hello"}]}'


class Table(tuple[dict[str, str], ...]):
    """Flat rows whose cells are all text. Null and blank cells are left out."""

    def __new__(cls, rows: Iterable[Mapping[str, object]] = ()) -> Table:
        if isinstance(rows, Table):  # Dialogues that share a table then share its index too.
            return rows
        rows = _listed(rows, '"kb" must be a list of rows, like [{"name": "Casa Lupe", "area": "north"}].')
        if len(rows) > MAX_TABLE_ROWS:
            raise DataError(f"The table has {len(rows):,} rows. Give at most {MAX_TABLE_ROWS:,}.")
        flat = filter(None, map(_flat_row, rows, range(1, len(rows) + 1), strict=True))
        return _table_of(tuple(tuple(row.items()) for row in flat))


@lru_cache(maxsize=2)  # A file often gives every dialogue the same table.
def _table_of(rows: tuple[tuple[tuple[str, str], ...], ...]) -> Table:
    table = tuple.__new__(Table, map(dict, rows))
    if len(set().union(*table)) > MAX_COLUMNS:
        raise DataError(f"The table has more than {MAX_COLUMNS} columns. Keep those that replies use.")
    return table


def _flat_row(row: object, number: int) -> dict[str, str]:
    if not isinstance(row, Mapping):
        raise DataError(f'Row {number} of the table must be an object, like {{"name": "Casa Lupe"}}.')
    cells = {}
    for column, cell in row.items():
        if cell is None or (isinstance(cell, float) and math.isnan(cell)):
            continue
        if isinstance(cell, Mapping | list | tuple | set):
            raise DataError(
                f"Row {number} of the table has {reprlib.repr(cell)} under {column!r}. "
                "A cell is one text, number or null: give each value its own column or row."
            )
        if text := _spelled(cell):
            cells[_readable(str(column))] = text
    return cells


def _spelled(cell: object) -> str:
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    if isinstance(cell, float) and cell.is_integer():  # Data frames write 7 as 7.0.
        return str(int(cell))
    return _readable(str(cell))


def _readable(text: str) -> str:
    """Half of a surrogate pair becomes "?", which tokenizers accept."""
    return text.strip().encode(errors="replace").decode()


def _listed(items: Any, complaint: str) -> list[Any]:
    if isinstance(items, str | Mapping) or not isinstance(items, Iterable):
        raise DataError(complaint)
    return list(items)


@dataclass(frozen=True)
class Turn:
    """One exchange. `system` is None in the turn that awaits a reply."""

    user: str
    system: str | None = None
    entities: Mapping[str, str] | None = None
    """The benchmark's marks in `system`, from value to type. Otherwise they are found from the table."""

    def __post_init__(self) -> None:
        if not isinstance(self.user, str):
            raise DataError(f'A turn needs a "user" text, not {reprlib.repr(self.user)}.')
        object.__setattr__(self, "user", _readable(self.user))
        if isinstance(self.system, str):
            object.__setattr__(self, "system", _readable(self.system) or None)
        elif self.system is not None:
            check_text(self.system, 'A turn\'s "system"')
        if self.entities is not None and not (
            isinstance(self.entities, Mapping)
            and all(isinstance(text, str) for pair in self.entities.items() for text in pair)
        ):
            raise DataError('"entities" must map each value to its type, like {"monday": "date"}.')


@dataclass(frozen=True)
class Dialogue:
    """Turns over a knowledge base, given as flat rows or as the benchmark's token tuples."""

    turns: Sequence[Turn]
    kb: Sequence[Mapping[str, object]] = ()
    facts: Sequence[Sequence[str]] | None = None

    def __post_init__(self) -> None:
        turns = _listed(self.turns, f'"turns" must be a list, as in {_SHAPE}.')
        if not turns:
            raise DataError(f"The dialogue has no turn. Give it at least one, as in {_SHAPE}.")
        if len(turns) > MAX_TURNS:
            raise DataError(f"The dialogue has {len(turns):,} turns. Give at most {MAX_TURNS:,}.")
        object.__setattr__(self, "turns", tuple(map(_turn_from, turns)))
        object.__setattr__(self, "kb", Table(self.kb))
        if self.facts is not None:
            if self.kb:
                raise DataError('The dialogue has both "kb" and "facts". Keep one.')
            object.__setattr__(self, "facts", Facts(self.facts))

    def __hash__(self) -> int:
        return hash(tuple((turn.user, turn.system) for turn in self.turns))

    @property
    def answered(self) -> list[Turn]:
        return [turn for turn in self.turns if turn.system is not None]

    def questions(self) -> Iterator[Dialogue]:
        """For each answered turn, what a bot may see of the dialogue before it replies."""
        bare = [Turn(turn.user, turn.system) for turn in self.turns]
        for number, turn in enumerate(bare):
            if turn.system is not None:
                yield replace(self, turns=[*bare[:number], Turn(turn.user)])

    def to_json(self) -> dict[str, Any]:
        turns = [
            {key: value for key, value in vars(turn).items() if value is not None} for turn in self.turns
        ]
        if self.facts is not None:
            return {"facts": [list(fact) for fact in self.facts], "turns": turns}
        return {"kb": [dict(row) for row in self.kb], "turns": turns}

    @classmethod
    def from_json(cls, row: object) -> Dialogue:
        if not isinstance(row, Mapping) or "turns" not in row:
            raise DataError(f"Expected a dialogue, like {_SHAPE}.")
        return cls(row["turns"], () if row.get("kb") is None else row["kb"], row.get("facts"))


class Facts(tuple[tuple[str, ...], ...]):
    """Lines of tokens. The last token of each is its value, and the one before is its relation."""

    def __new__(cls, lines: Iterable[Sequence[str]]) -> Facts:
        if isinstance(lines, Facts):
            return lines
        complaint = '"facts" must be lists of two tokens or more, like [["valero", "distance", "2_miles"]].'
        facts = super().__new__(cls, (tuple(_listed(line, complaint)) for line in _listed(lines, complaint)))
        if not all(len(fact) > 1 and all(isinstance(token, str) for token in fact) for fact in facts):
            raise DataError(complaint)
        return facts


def _turn_from(turn: object) -> Turn:
    if isinstance(turn, Turn):
        return turn
    if not isinstance(turn, Mapping) or "user" not in turn:
        raise DataError('Each turn must be an object with a "user", like {"user": "Hi", "system": "Hello"}.')
    return Turn(turn["user"], turn.get("system"), turn.get("entities"))


@dataclass(frozen=True)
class Reply:
    reply: str
    skill: str

    def to_json(self) -> dict[str, Any]:
        return vars(self).copy()
