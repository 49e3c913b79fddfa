"""A version's parses, replies and samples."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import batched
from typing import Any

from everlearn.catalog import Skill
from everlearn.dialogues import Dialogue, Reply
from everlearn.errors import UsageError
from everlearn.examples import Example, Parse, Slot, SlotValue
from everlearn.knowledge import Knowledge
from everlearn.understanding import Sampler

_TEXTS_AT_ONCE = 256


def parses(knowledge: Knowledge, texts: Iterable[str], skill: str | None) -> Iterator[Parse]:
    understander = knowledge.understander()
    skill = knowledge.skill_named(skill, "understanding")
    for chunk in batched(texts, _TEXTS_AT_ONCE, strict=False):
        # Half of a surrogate pair becomes one "?", which tokenizers accept and which keeps offsets.
        readable = {text: text.encode(errors="replace").decode() for text in chunk if text.strip()}
        parsed = understander.parse(list(readable.values()), skill) if readable else ()
        found = {text: _completed(knowledge, p, text) for text, p in zip(readable, parsed, strict=True)}
        yield from (found.get(text) or Parse(text) for text in chunk)


def _completed(knowledge: Knowledge, parse: Parse, text: str) -> Parse:
    slots = parse.slots or parse.refused_slots
    if parse.text != text:
        parse = replace(parse, text=text)
        slots = tuple(replace(slot, value=text[slot.start : slot.end]) for slot in slots)
    skill = knowledge.skills.get(parse.slot_skill or "")
    if skill is None or not skill.slots:
        return parse
    return parse.with_slots(knowledge.matcher.completed(text, skill, _with_roles(slots, skill)))


def _with_roles[Span: (Slot, SlotValue)](slots: Sequence[Span], skill: Skill) -> list[Span]:
    uses = {use.label: use for use in skill.uses}
    return [replace(slot, **uses[slot.name]._asdict()) if slot.name in uses else slot for slot in slots]


def replies(
    knowledge: Knowledge, dialogues: Iterable[Dialogue | Mapping[str, Any]], skill: str | None
) -> list[Reply]:
    from everlearn.formats.records import DialogueReader, check_awaits_reply

    responder, skill = knowledge.responder(), knowledge.skill_named(skill, "dialogue")
    reader = DialogueReader()
    questions = [row if isinstance(row, Dialogue) else reader.read(row) for row in dialogues]
    for question in questions:
        check_awaits_reply(question)
    return responder.reply(questions, skill) if questions else []


def samples(knowledge: Knowledge, name: str, count: int, seed: int) -> list[Example]:
    skill = knowledge.skills[knowledge.skill_named(name, "understanding") or name]
    if not isinstance(sampler := knowledge.understander(), Sampler):
        method = knowledge.parts.described["understanding"].method
        raise UsageError(f"{method} does not write examples. A bot that learns by pcll does.")
    written = sampler.sample(skill.name, count, seed) if count > 0 else []
    return [replace(row, slots=row.slots and _with_roles(row.slots, skill)) for row in written]
