"""Users' regular expressions, in Python's dialect, run so that none can hang a bot."""

import re
import reprlib
import warnings
from functools import lru_cache

import regex

from everlearn.errors import DataError
from everlearn.limits import MAX_PATTERNS, MAX_TEXT_CHARACTERS, check_limit

SECONDS_FOR_A_TEXT = 0.25
_PROBE_REPEATS = 48
_MOST_PROBES = 24
_PIECE = re.compile(r"(?s)\\.|\[\^?\]?(?:\\.|[^\]])*+\]?|\{[\d\s]++[,\d\s]*+\}|.")


@lru_cache(maxsize=MAX_PATTERNS)
def compiled(pattern: str) -> regex.Pattern[str]:
    """`re` says what is valid, as it does in Rasa. `regex` runs it, because it can be timed out."""
    shown = reprlib.repr(pattern)
    check_limit(
        _written_out(pattern),
        MAX_TEXT_CHARACTERS,
        "characters, with repeats written out",
        f"Shorten {shown}.",
    )
    try:
        with warnings.catch_warnings(action="ignore"):
            re.compile(pattern)
        return regex.compile(pattern, regex.IGNORECASE)
    except (re.error, regex.error, RecursionError, OverflowError, ValueError) as error:
        raise DataError(f"{shown} is not a valid regular expression ({error}). Correct it.") from None


def _written_out(pattern: str) -> int:
    """The size of what `regex` compiles: it copies a repeated part as often as that must match."""
    groups, last = [0], 0
    for piece in _PIECE.findall(pattern):
        if piece == "(":
            groups.append(0)
        elif piece == ")" and len(groups) > 1:
            last = groups.pop()
            groups[-1] += last
        elif piece == "+" or (piece[0] == "{" and len(piece) > 1):
            least = 1 if piece == "+" else int(re.sub(r"\D", "", piece.split(",")[0])[:9] or 0)
            groups[-1] += last * least
        elif not piece.isspace():
            last = 1
            groups[-1] += 1
        if groups[-1] > MAX_TEXT_CHARACTERS:
            break
    return sum(groups)


def check_pattern(pattern: str) -> None:
    """Refuse a pattern that is invalid, or that a short run of its own characters sends astray."""
    search = compiled(pattern).search
    units = dict.fromkeys(["a", "1", " ", "a ", *re.findall(r"\w\w+", pattern), *re.findall(r"\w", pattern)])
    for unit in list(units)[:_MOST_PROBES]:
        try:
            search(unit[:8] * _PROBE_REPEATS + "\0!", timeout=SECONDS_FOR_A_TEXT)
        except TimeoutError:
            raise DataError(
                f"The regular expression {reprlib.repr(pattern)} takes too long on a run of {unit[:8]!r}. "
                "Rewrite it so that a text can match its repeated parts in only one way."
            ) from None
