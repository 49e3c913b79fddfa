"""One spelling for each name, however a file or a keyboard wrote it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from everlearn.errors import some
from everlearn.examples import Example
from everlearn.words import likeness, name_key


class Spellings:
    def __init__(self, known: Iterable[str], new: Iterable[str] = ()) -> None:
        """A known name keeps its spelling. Of new ones that look the same, the tidy one stands."""
        self._known = dict.fromkeys(known)
        self._by_key: dict[str, str] = {}
        for name in [*self._known, *sorted(dict.fromkeys(new), key=lambda name: name != name_key(name))]:
            self._by_key.setdefault(name_key(name), name)

    def of(self, name: str) -> str:
        return name if name in self._known else self._by_key.get(name_key(name), name)

    def respelled(self, example: Example) -> Example:
        if all(self.of(name) == name for name in names_in([example])):
            return example
        slots = example.slots and [
            replace(
                s, name=self.of(s.name), role=s.role and self.of(s.role), group=s.group and self.of(s.group)
            )
            for s in example.slots
        ]
        return replace(example, intent=example.intent and self.of(example.intent), slots=slots)


def names_in(examples: Iterable[Example]) -> Iterator[str]:
    for example in examples:
        if example.intent:
            yield example.intent
        for slot in example.slots or ():
            yield from filter(None, (slot.name, slot.role, slot.group))


def lookalikes(
    examples: Sequence[Example], intents: Iterable[str] = (), slots: Iterable[str] = ()
) -> list[str]:
    """A warning of names that differ, but only as slips of the hand do, from the known ones or each other."""
    new_intents = [example.intent for example in examples if example.intent]
    new_slots = [slot.name for example in examples for slot in example.slots or ()]
    clashes = [*_alike(intents, new_intents), *_alike(slots, new_slots)]
    return [f"These names look alike but count as different: {some(clashes)}."] if clashes else []


def _alike(known: Iterable[str], new: Iterable[str]) -> Iterator[str]:
    old, families = dict.fromkeys(known), dict[str, list[str]]()
    for name in old | dict.fromkeys(new):
        families.setdefault("".join(filter(str.isalnum, likeness(name))) or name, []).append(name)
    for names in families.values():
        if len(names) > 1 and names[-1] not in old:
            yield " and ".join(map(repr, names[:5]))
