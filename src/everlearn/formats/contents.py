"""What a reader makes of one file, folder or Python object."""

import json
from dataclasses import dataclass, field, replace

from everlearn.dialogues import Dialogue
from everlearn.errors import some
from everlearn.examples import Example
from everlearn.lexicon import Lexicon
from everlearn.limits import check_rows


@dataclass
class Contents:
    rows: list[Example | Dialogue] = field(default_factory=list)
    lexicon: Lexicon = field(default_factory=Lexicon)
    unread: set[str] = field(default_factory=set)
    """The columns and keys that were passed over."""
    is_rasa: bool = False
    _doubts: dict[str, list[str]] = field(default_factory=dict)

    def add(self, row: Example | Dialogue) -> None:
        self.rows.append(row)
        check_rows(len(self.rows))
        if isinstance(row, Example):
            self.lexicon.add_synonyms_of([row])

    def doubt(self, kind: str, case: object) -> None:
        """Cases of one kind share one warning."""
        self._doubts.setdefault(kind, []).append(str(case))

    def warnings(self) -> list[str]:
        return [f"{kind} ({len(cases):,}): {some(cases)}." for kind, cases in self._doubts.items()]

    def settle_as_rasa(self) -> None:
        """Drop exact repeats. Rasa cannot tell "no slots" from "not marked", so one mark decides for all."""
        examples = [row for row in self.rows if isinstance(row, Example)]
        if not any(row.slots for row in examples):
            examples = [replace(row, slots=None) if row.gives_intent else row for row in examples]
        self.rows = list({(row, json.dumps(row.metadata, sort_keys=True)): row for row in examples}.values())
