"""One version of a bot in memory. Its files are read on first use, and a change edits it in place."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, cast

from everlearn import keeping
from everlearn.catalog import Edit, Kind, Skill, plan_edit
from everlearn.dialogue import Responder
from everlearn.errors import BotError, UsageError, unknown
from everlearn.lexicon import Lexicon
from everlearn.matching import Matcher
from everlearn.method import ROLES, Role, method_type, role_of
from everlearn.parts import Parts
from everlearn.spelling import Spellings
from everlearn.store.objects import Objects
from everlearn.store.version import Kept, Version
from everlearn.understanding import Understander


class Knowledge:
    def __init__(self, path: Path, objects: Objects, version: Version | None) -> None:
        version = version or Version({}, (), {})
        self.path, self.objects, self.number = path, objects, version.number
        self.skills = {skill.name: skill for skill in version.skills}
        self.parts = Parts(objects, version.parts)
        self.kept = version.kept
        self._lexicon_files = dict(version.lexicons)

    def as_version(self, change: Mapping[str, Any]) -> Version:
        """Write what changed. The result is ready to commit."""
        skills, parts = tuple(self.skills.values()), self.parts.save()
        return Version(change, skills, parts, lexicons=dict(self._lexicon_files), kept=self.kept)

    @property
    def understands(self) -> bool:
        return "understanding" in self.parts.described

    @property
    def replies(self) -> bool:
        return any(skill.dialogue for skill in self.skills.values())

    def understander(self) -> Understander:
        if not self.understands:
            raise BotError(
                f"{self.path} has learned no intents or slots yet. Teach it with `everlearn learn`."
            )
        return cast(Understander, self.parts.method("understanding"))

    def responder(self) -> Responder:
        if not self.replies:
            raise BotError(f"{self.path} knows no dialogues. Teach it some with `everlearn learn`.")
        return cast(Responder, self.parts.method("dialogue"))

    def labels(self) -> list[str]:
        """The names of intents, slots, roles and groups."""
        return [name for skill in self.skills.values() for name in skill.all_names[1:]]

    def skill_named(self, name: str | None, role: Role | None = None) -> str | None:
        """The bot's own spelling of the name of a skill, which must have something for `role`."""
        if name is None:
            return None
        able = {
            None: lambda _: True,
            "understanding": lambda s: s.understands,
            "dialogue": lambda s: s.dialogue,
        }
        names = [skill.name for skill in self.skills.values() if able[role](skill)]
        if (spelled := Spellings(names).of(name)) not in names:
            raise unknown("skill", name, names)
        return spelled

    @cached_property
    def lexicons(self) -> dict[str, Lexicon]:
        """By skill, with the most lately taught last."""
        return {skill: self._lexicon(skill) for skill in self._lexicon_files}

    @cached_property
    def matcher(self) -> Matcher:
        return Matcher(self.lexicons)

    def _lexicon(self, skill: str) -> Lexicon:
        if (file := self._lexicon_files.get(skill)) is None:
            return Lexicon()
        if (lexicon := Lexicon.from_json(self.objects.get(file))) is None:
            raise BotError(f"{self.path / 'objects' / file} holds no lexicon. Restore the bot from a backup.")
        return lexicon

    def add_lexicon(self, skill: str, newer: Lexicon) -> None:
        lexicon = self._lexicon(skill)
        lexicon.update(newer)
        self._lexicon_files.pop(skill, None)
        self._store_lexicons({skill: lexicon})

    def _store_lexicons(self, changed: Mapping[str, Lexicon]) -> None:
        for skill, lexicon in changed.items():
            self._lexicon_files[skill] = self.objects.put("lexicon.json", vars(lexicon))
        for cached in ("lexicons", "matcher"):
            vars(self).pop(cached, None)

    def keep_examples(self, keep: bool) -> None:
        self.kept = (self.kept or Kept(incomplete=tuple(self.skills))) if keep else None

    def kept_examples(self) -> Kept:
        if self.kept is None:
            raise UsageError(f"{self.path} does not keep its examples. Teach them with --keep-examples.")
        return self.kept

    def configure(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        lasting = {
            key: role_of(part.method)
            for part in self.parts.described.values()
            for key in method_type(part.method).settings_type.lasting
        }
        if not settings or settings.keys() - lasting.keys():
            keys = ", ".join(sorted(lasting)) or "nothing"
            raise UsageError(f"Outside a lesson, this bot takes only --set for: {keys}.")
        for role in {lasting[key] for key in settings}:
            self.parts.to_change(role, {key: settings[key] for key in settings if lasting[key] == role})
        return {key: self.parts.described[lasting[key]].settings[key] for key in settings}

    def edit(self, kinds: Sequence[Kind], old: str, new: str | None, within: str | None) -> Edit:
        """Rename or forget the one thing that a name means."""
        skills, within = list(self.skills.values()), self.skill_named(within)
        searched = (skill for skill in skills if within in (None, skill.name))
        old = Spellings(name for skill in searched for kind in kinds for name in skill.names(kind)).of(old)
        others = (name for skill in skills for kind in kinds for name in skill.names(kind) if name != old)
        edit = plan_edit(skills, kinds, old, new and Spellings(others).of(new), within)
        if edit.kind == "skill" and "skill" not in kinds and self.skills[edit.skill].dialogue:
            # Its last intent or slot goes, and its dialogues stay.
            self.apply(edit, ["understanding"])
            self.skills[edit.skill] = Skill(edit.skill, dialogue=True)
            return Edit(kinds[0], edit.skill, old)
        self.apply(edit, ROLES if edit.kind == "skill" else ["understanding"])
        return edit

    def apply(self, edit: Edit, roles: Sequence[Role] = ROLES) -> None:
        skill = self.skills[edit.skill]
        for role in roles:
            if role in self.parts.described and (role == "understanding" or skill.dialogue):
                for own in skill.edits_of_labels(edit):
                    self.parts.to_change(role).edit(own)
        edited = (known.edited(edit) for known in self.skills.values())
        self.skills = {known.name: known for known in edited if known}
        self.kept = self.kept and keeping.edited(self.kept, self.objects, edit, roles)
        if edit.kind == "skill":
            files = self._lexicon_files.items()
            self._lexicon_files = {new: file for name, file in files if (new := edit.applied_to(name))}
            self._store_lexicons({})
        else:  # Another skill's lexicon follows too, unless the name is still in use.
            is_in_use = any(edit.old in known.names(edit.kind) for known in self.skills.values())
            owners = [name for name in self._lexicon_files if name == edit.skill or not is_in_use]
            self._store_lexicons({name: self._lexicon(name).edited(edit) for name in owners})
