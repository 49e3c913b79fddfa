"""The utterances of live traffic that the bot refused or was unsure of. They are kept in memory only."""

from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from everlearn.examples import Parse
from everlearn.words import likeness

Outcome = Literal["sure", "unsure", "refused", "payload"]
DOUBTFUL: tuple[Outcome, ...] = ("unsure", "refused")

_UNSURE_BELOW = 0.7
_LONGEST_TEXT = 500


def outcome_of(parse: Parse) -> Outcome:
    if parse.skill is None:
        return "refused"
    return "unsure" if parse.intent and parse.confidence < _UNSURE_BELOW else "sure"


@dataclass
class Entry:
    text: str
    count: int = 0


class Inbox:
    """When it is full, the text that was last seen longest ago goes."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._entries: OrderedDict[str, Entry] = OrderedDict()

    def __len__(self) -> int:
        return len(self._entries)

    def entries(self) -> list[Entry]:
        return list(self._entries.values())

    def note(self, text: str, outcome: Outcome) -> None:
        if not (self.size and outcome in DOUBTFUL and len(text) <= _LONGEST_TEXT and text.strip()):
            return
        text = text.encode(errors="replace").decode()  # Half of a surrogate pair cannot be taught.
        key = likeness(text)
        self._entries.setdefault(key, Entry(text)).count += 1
        self._entries.move_to_end(key)
        if len(self) > self.size:
            self._entries.popitem(last=False)

    def discard(self, texts: Iterable[str]) -> None:
        for text in texts:
            self._entries.pop(likeness(text), None)
