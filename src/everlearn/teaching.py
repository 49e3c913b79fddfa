"""A lesson's steps: rows go to skills, the method learns them, and the names and lexicons are noted."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from everlearn import keeping
from everlearn.catalog import Edit, Skill, SlotUse, assign_dialogues, assign_skills, check_labels
from everlearn.checks import check_lesson
from everlearn.dialogues import Dialogue
from everlearn.errors import DataError, UsageError, some
from everlearn.examples import Example, Slot, check_name
from everlearn.formats.gathering import Gathered
from everlearn.knowledge import Knowledge
from everlearn.lesson import Lesson
from everlearn.method import DEFAULT_METHODS, Material, Role, check_seed, role_of
from everlearn.own_methods import method_named
from everlearn.progress import Progress
from everlearn.spelling import Spellings
from everlearn.words import name_key

logger = logging.getLogger(__name__)


@dataclass
class Teacher:
    """Gives one lesson. The report that it returns has no version and no time yet."""

    method: str | None
    model: str | None
    settings: Mapping[str, Any]
    seed: int
    progress: Progress
    validation: Sequence[Dialogue] = ()
    warnings: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        check_seed(self.seed)
        self.method = self.method and method_named(self.method)

    def teach(self, knowledge: Knowledge, rows: Gathered, skill: str | None, *, replacing: bool) -> Lesson:
        role: Role = "dialogue" if rows.dialogues else "understanding"
        self.warnings += rows.warnings
        if skill is not None:
            check_name(skill, "The skill's name")
        stems = dict.fromkeys([stem for stem, _ in [*rows.examples, *rows.dialogues]] + list(rows.lexicons))
        spelled = Spellings(knowledge.skills, stems).of
        skill = skill and spelled(skill)
        by_skill: dict[str, list[Any]]
        if rows.dialogues:
            by_skill = assign_dialogues(((spelled(stem), row) for stem, row in rows.dialogues), skill)
        else:
            examples = ((spelled(stem), row) for stem, row in rows.respelled(knowledge.labels()).examples)
            by_skill = assign_skills(examples, knowledge.skills.values(), skill, replacing=replacing)
        if replacing and not by_skill:
            raise DataError("This has no examples to replace a skill with. Leave out --replace.")
        lesson = self._learn(knowledge, role, by_skill, replacing=replacing)
        if knowledge.kept:
            knowledge.kept = keeping.with_lesson(knowledge.kept, knowledge.objects, role, by_skill)

        counts = dict(lesson.skills)
        for stem, lexicon in rows.lexicons.items():
            owner = skill or _lexicon_owner(spelled(stem), list(by_skill), knowledge)
            knowledge.skills.setdefault(owner, Skill(owner))
            knowledge.add_lexicon(owner, lexicon)
            counts.setdefault(owner, 0)
        slots = {name_key(name) for known in knowledge.skills.values() for name in known.slots}
        tables = (name for own in rows.lexicons.values() for name in own.lookups | own.patterns)
        if idle := [repr(name) for name in tables if name_key(name) not in slots]:
            self._warn(
                f"These lookups or regexes find nothing until an example marks their slot: {some(idle)}."
            )
        return replace(lesson, skills=counts)

    def rebuild(self, knowledge: Knowledge) -> Lesson:
        """Learn the kept examples from nothing, in one lesson."""
        kept = knowledge.kept_examples()
        if kept.incomplete:
            raise UsageError(
                f"These skills had lessons that were not kept: {some(list(map(repr, kept.incomplete)))}. "
                "Teach each again with --replace, or forget it."
            )
        role: Role = "understanding" if knowledge.understands else "dialogue"
        role = role_of(self.method) if self.method else role
        if not (by_skill := keeping.standing_rows(kept, knowledge.objects, role)):
            raise UsageError(
                f"{knowledge.path} has kept nothing that {self.method or 'its method'} learns from."
            )
        old = knowledge.parts.described[role]
        if self.method in (None, old.method):
            self.method, self.settings = old.method, {**old.settings, **self.settings}
            self.model = self.model or (old.model.id if old.model else None)
        knowledge.parts.discard(role)
        return self._learn(knowledge, role, by_skill, replacing=False)

    def _learn(
        self, knowledge: Knowledge, role: Role, by_skill: Mapping[str, Sequence[Any]], *, replacing: bool
    ) -> Lesson:
        if not by_skill:  # Only a lexicon, which needs no training.
            if self.method or self.model or self.settings:
                raise UsageError("This has no examples to train on. Leave out --method, --model and --set.")
            part = knowledge.parts.described.get(role)
            return Lesson(
                None, part.method if part else DEFAULT_METHODS[role], {}, 0.0, self.warnings, None, None
            )
        replaced = [name for name in by_skill if replacing and name in knowledge.skills]
        known = {name: skill for name, skill in knowledge.skills.items() if name not in replaced}
        taught = {
            name: _with_rows(known.get(name, Skill(name)), rows, role) for name, rows in by_skill.items()
        }
        skills = known | taught
        check_labels(skills.values())
        learner = knowledge.parts.to_change(role, self.settings, self.method, self.model)
        for name in replaced:
            knowledge.apply(Edit("skill", name, name))
        knowledge.skills = skills
        counts = {name: len(rows) for name, rows in by_skill.items()}
        if role == "understanding":
            for warning in check_lesson(by_skill, known):
                self._warn(warning)
            by_skill = {name: list(dict.fromkeys(map(_as_labels, rows))) for name, rows in by_skill.items()}
        estimates = learner.learn(Material(by_skill, self.seed, self.progress, self._warn, self.validation))
        return Lesson(
            None, knowledge.parts.described[role].method, counts, 0.0, self.warnings, estimates, None
        )

    def _warn(self, message: str) -> None:
        self.warnings.append(message)
        logger.warning("%s", message)


def _with_rows(skill: Skill, rows: Sequence[Any], role: Role) -> Skill:
    return replace(skill, dialogue=True) if role == "dialogue" else skill.with_examples(rows)


def _as_labels(example: Example) -> Example:
    """Methods know nothing of roles, groups and values."""
    if not any(slot.role or slot.group or slot.value is not None for slot in example.slots or ()):
        return example
    return replace(example, slots=[Slot(SlotUse.of(s).label, s.start, s.end) for s in example.slots or ()])


def _lexicon_owner(stem: str, taught: Sequence[str], knowledge: Knowledge) -> str:
    """The skill that it goes with when that is forgotten or replaced. It holds for every skill."""
    if stem in knowledge.skills:
        return stem
    candidates = taught or [name for name, skill in knowledge.skills.items() if skill.understands]
    return candidates[0] if taught or len(candidates) == 1 else stem
