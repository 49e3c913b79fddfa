"""The public object: lessons in, parses and replies out."""

from __future__ import annotations

import logging
import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace as changed
from itertools import islice
from pathlib import Path
from typing import Any, cast

from everlearn.catalog import KINDS, Edit, Kind, Skill, assign_dialogues, assign_skills, plan_edit
from everlearn.checks import check_lesson
from everlearn.dialogue import Responder
from everlearn.dialogues import Dialogue, Reply
from everlearn.errors import BotError, DataError, UsageError, unknown
from everlearn.evaluation import Answers, Evaluation, compare, evaluate
from everlearn.examples import Example, Parse
from everlearn.formats import Gathered, Sources, gather
from everlearn.lesson import CheckFailedError, Lesson
from everlearn.method import ROLES, Material, Role, method_type, role_of
from everlearn.parts import Parts
from everlearn.progress import SILENT, Progress
from everlearn.store import Store
from everlearn.store.version import Version
from everlearn.understanding import Sampler, Understander

logger = logging.getLogger(__name__)

DEFAULT_MAX_LOSS = 1.0
_TEXTS_AT_ONCE = 256
_MAX_SEED = 2**32 - 1


class Bot:
    """A folder of numbered versions. It answers from the version that was current when it was opened
    or last changed, and every change starts from the version that is current on disk."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        """Touch nothing yet: `learn` creates a missing bot, and `rollback` mends a damaged one."""
        self.path = Path(path)
        self._store = Store(self.path)
        self._version: Version | None = None
        self._loaded: Parts | None = None

    @classmethod
    def open(cls, path: str | os.PathLike[str], *, create: bool = False) -> Bot:
        """Open a bot and check its current version's files against their hashes."""
        bot = cls(path)
        if create and not bot._store.exists():
            with bot._store.writing(create=True):
                pass
        if version := bot._current():
            bot._store.verify(version)
        return bot

    @property
    def version(self) -> int:
        """The number of the version that answers, or 0 before the first lesson."""
        current = self._current()
        return current.number if current else 0

    def latest_on_disk(self) -> int:
        """The number of the version that is current on disk now. It reads one small file."""
        return self._store.current_number()

    def responses(self) -> Mapping[str, Sequence[Mapping[str, Any]]]:
        """The `responses` of the Rasa files that were taught, under keys like `utter_faq/pets`."""
        return {}

    def skills(self) -> list[Skill]:
        current = self._current()
        return list(current.skills) if current else []

    def history(self) -> list[Version]:
        """Every version that is kept and readable, oldest first."""
        versions = []
        for number in self._store.numbers():
            try:
                versions.append(self._store.version(number))
            except BotError as error:
                logger.warning("%s", error)
        return versions

    def learn(
        self,
        sources: Sources,
        *,
        skill: str | None = None,
        method: str | None = None,
        model: str | os.PathLike[str] | None = None,
        seed: int = 0,
        settings: Mapping[str, Any] | None = None,
        replace: bool = False,
        check: Sources | None = None,
        max_loss: float = DEFAULT_MAX_LOSS,
        validation: Sources | None = None,
        progress: Progress = SILENT,
    ) -> Lesson:
        """Learn from files, examples or dialogues, and commit one new version or nothing.

        Raises `CheckFailedError` if the lesson loses more than `max_loss` points on the `check` examples.
        A dialogue method that stops early does so on the `validation` dialogues.
        """
        started = time.perf_counter()
        rows = gather(sources)
        if rows.examples and rows.dialogues:
            raise DataError("This holds both examples and dialogues. Teach them in two lessons.")
        role: Role = "dialogue" if rows.dialogues else "understanding"
        tests = None if check is None else gather(check)
        held_out = [] if validation is None else [dialogue for _, dialogue in gather(validation).dialogues]
        _check_seed(seed)
        if not max_loss >= 0:
            raise UsageError("The most that a lesson may lose must be 0 points or more.")
        warnings: list[str] = []

        def warn(message: str) -> None:
            warnings.append(message)
            logger.warning(message)

        with self._changing(create=True):
            known = self.skills()
            by_skill: Mapping[str, Sequence[Any]] = (
                assign_dialogues(rows.dialogues, skill)
                if rows.dialogues
                else assign_skills(rows.examples, known, skill, replacing=replace)
            )
            before = self._answer(self._answerable(tests), None, progress) if tests and known else None
            learner = self._parts.to_change(
                role, settings, method, None if model is None else os.fspath(model)
            )
            skills = {old.name: old for old in known}
            for name in by_skill:
                if replace and name in skills:
                    self._edit_parts(Edit("skill", name, name), skills.pop(name))
            for warning in check_lesson(by_skill, skills) if rows.examples else ():
                warn(warning)
            estimates = learner.learn(Material(by_skill, seed, progress, warn, held_out))
            for name, taught in by_skill.items():
                old = skills.get(name, Skill(name))
                skills[name] = old.with_examples(taught) if rows.examples else changed(old, dialogue=True)

            counts = {name: len(taught) for name, taught in by_skill.items()}
            lesson = Lesson(None, self._parts.described[role].method, counts, 0.0, warnings, estimates, None)
            if tests:
                self._version = Version({}, tuple(skills.values()), {})  # Answer as the new version would.
                verdict = compare(before, self._answer(tests, None, progress), known, max_loss)
                lesson = changed(lesson, check=verdict, seconds=_seconds_since(started))
                if not verdict.passed:
                    raise CheckFailedError(lesson, verdict)
            change = {"action": "replace" if replace else "learn", "skills": counts, "seed": seed}
            version = self._commit(change | ({"dialogues": True} if rows.dialogues else {}), skills.values())
        return changed(lesson, version=version.number, seconds=_seconds_since(started))

    def forget(
        self, *, skill: str | None = None, intent: str | None = None, slot: str | None = None
    ) -> Version:
        """Never predict a skill, or one intent or slot, again. Older versions hold it until `purge`."""
        if intent is not None and slot is None:
            return self._edit(["intent"], intent, None, skill)
        if slot is not None and intent is None:
            return self._edit(["slot"], slot, None, skill)
        if skill is None or intent is not None:
            raise UsageError("Say what to forget: a --skill, an --intent or a --slot.")
        return self._edit(["skill"], skill, None, skill)

    def rename(self, old: str, new: str, *, skill: str | None = None, kind: Kind | None = None) -> Version:
        """Rename a skill, an intent or a slot. With `skill`, look for an intent or slot within it."""
        if kind not in (None, *KINDS):
            raise unknown("kind", kind, KINDS)
        return self._edit([kind] if kind else KINDS if skill is None else KINDS[1:], old, new, skill)

    def configure(self, settings: Mapping[str, Any]) -> Version:
        """Change lasting settings, such as `refusal`, without a lesson."""
        with self._changing():
            lasting = {
                key: role_of(part.method)
                for part in self._parts.described.values()
                for key in method_type(part.method).settings_type.lasting
            }
            if not settings or settings.keys() - lasting.keys():
                keys = ", ".join(sorted(lasting)) or "nothing"
                raise UsageError(f"Outside a lesson, this bot takes only --set for: {keys}.")
            for role in {lasting[key] for key in settings}:
                self._parts.to_change(role, {key: settings[key] for key in settings if lasting[key] == role})
            kept = {key: self._parts.described[lasting[key]].settings[key] for key in settings}
            return self._commit({"action": "configure", "settings": kept}, self.skills())

    def _edit(self, kinds: Sequence[Kind], old: str, new: str | None, skill: str | None) -> Version:
        with self._changing():
            skills = {known.name: known for known in self.skills()}
            _check_skill(skill, skills.values())
            edit = plan_edit(self.skills(), kinds, old, new, skill)
            target = skills[edit.skill]
            edited = target.edited(edit)
            if edit.kind == "skill" and "skill" not in kinds and target.dialogue:
                # Its last intent or slot goes, and its dialogues stay.
                self._parts.to_change("understanding").edit(edit)
                edit, edited = Edit(kinds[0], target.name, old), Skill(target.name, dialogue=True)
            else:
                self._edit_parts(edit, target)
            change = {"action": "forget" if new is None else "rename", **vars(edit)}
            return self._commit(change, filter(None, (skills | {target.name: edited}).values()))

    def _edit_parts(self, edit: Edit, skill: Skill) -> None:
        for role in ROLES:
            holds_it = role == "understanding" or (skill.dialogue and edit.kind == "skill")
            if holds_it and role in self._parts.described:
                self._parts.to_change(role).edit(edit)

    def parse(self, text: str, *, skill: str | None = None) -> Parse:
        return self.parse_many([text], skill=skill)[0]

    def parse_many(self, texts: Iterable[str], *, skill: str | None = None) -> list[Parse]:
        return list(self.parse_stream(texts, skill=skill))

    def parse_stream(self, texts: Iterable[str], *, skill: str | None = None) -> Iterator[Parse]:
        """One parse for each text, in order, holding only a few at a time."""
        if isinstance(texts, str):
            raise UsageError("Give a list of texts, or call parse() with one.")
        understander, remaining = self.understander, iter(texts)
        _check_skill(skill, (known for known in self.skills() if known.understands))
        while chunk := list(islice(remaining, _TEXTS_AT_ONCE)):
            # Half of a surrogate pair becomes one "?", which tokenizers accept and which keeps offsets.
            readable = [text.encode(errors="replace").decode() for text in chunk if text.strip()]
            parses = iter(understander.parse(readable, skill) if readable else ())
            for text in chunk:
                parse = next(parses) if text.strip() else Parse(text)
                yield parse if parse.text == text else changed(parse, text=text).with_slots(parse.slots)

    def reply(self, dialogue: Dialogue | Mapping[str, Any], *, skill: str | None = None) -> Reply:
        """Answer a dialogue's last turn, which has no `system` yet."""
        return self.reply_many([dialogue], skill=skill)[0]

    def reply_many(
        self, dialogues: Iterable[Dialogue | Mapping[str, Any]], *, skill: str | None = None
    ) -> list[Reply]:
        responder = self.responder
        _check_skill(skill, (known for known in self.skills() if known.dialogue))
        questions = [row if isinstance(row, Dialogue) else Dialogue.from_json(row) for row in dialogues]
        if any(question.turns[-1].system is not None for question in questions):
            raise DataError('The last turn has its "system" reply already. Leave that out to get the bot\'s.')
        return responder.reply(questions, skill) if questions else []

    def evaluate(
        self, sources: Sources, *, skill: str | None = None, progress: Progress = SILENT
    ) -> Evaluation:
        return evaluate(self._answer(gather(sources), skill, progress))

    def _answerable(self, tests: Gathered) -> Gathered:
        understands = "understanding" in self._parts.described
        replies = any(known.dialogue for known in self.skills())
        return Gathered(tests.examples if understands else [], tests.dialogues if replies else [])

    def _answer(self, tests: Gathered, skill: str | None, progress: Progress) -> Answers:
        progress.start("Evaluating", len(tests.examples) + len(tests.dialogues))
        examples, parsed = [example for _, example in tests.examples], []
        if examples:
            for pair in zip(
                examples, self.parse_stream((e.text for e in examples), skill=skill), strict=True
            ):
                parsed.append(pair)
                progress.advance()
        replied: dict[str, list[tuple[Dialogue, list[str]]]] = {}
        for file, dialogue in tests.dialogues:
            replies = self.reply_many(dialogue.questions(), skill=skill)
            replied.setdefault(file, []).append((dialogue, [reply.reply for reply in replies]))
            progress.advance()
        return Answers(parsed, replied)

    def sample(self, skill: str, count: int = 10, *, seed: int = 0) -> list[Example]:
        """Examples that the bot writes itself, as it does to practise an old skill."""
        _check_skill(skill, (known for known in self.skills() if known.understands))
        _check_seed(seed)
        if not isinstance(self.understander, Sampler):
            method = self._parts.described["understanding"].method
            raise UsageError(f"{method} does not write examples. A bot that learns by pcll does.")
        return self.understander.sample(skill, count, seed) if count > 0 else []

    def rollback(self, version: int | None = None) -> Version:
        """Make a version current: by default, the one that the current version was made from."""
        with self._store.writing():
            numbers, current = self._store.numbers(), self._store.current_number()
            if version is None:
                version = self._store.version(current).parent if current else None
                if version not in numbers:
                    raise UsageError(f"{self.path} has no version before the current one.")
            if version is None or version not in numbers:
                raise unknown("version", version, numbers)
            target = self._store.version(version)
            self._store.move_to(target)
        self._version, self._loaded = target, None
        return target

    def purge(self) -> list[int]:
        """Delete every version but the current one for good, and return their numbers."""
        with self._store.writing():
            kept = set()
            if current := self._store.current():
                self._store.verify(current)
                kept.add(current.number)
            deleted = sorted(set(self._store.numbers()) - kept)
            self._store.keep_only(kept)
        return deleted

    @property
    def understander(self) -> Understander:
        """The method behind `parse`, loaded on first use. During a lesson it is the one in training."""
        if "understanding" not in self._parts.described:
            raise BotError(
                f"{self.path} has learned no intents or slots yet. Teach it with `everlearn learn`."
            )
        return cast(Understander, self._parts.method("understanding"))

    @property
    def responder(self) -> Responder:
        """The method behind `reply`, loaded on first use."""
        if not any(known.dialogue for known in self.skills()):
            raise BotError(f"{self.path} knows no dialogues. Teach it some with `everlearn learn`.")
        return cast(Responder, self._parts.method("dialogue"))

    def _current(self) -> Version | None:
        self._version = self._version or self._store.current()
        return self._version

    @property
    def _parts(self) -> Parts:
        if self._loaded is None:
            current = self._current()
            self._loaded = Parts(self._store.objects, current.parts if current else {})
        return self._loaded

    @contextmanager
    def _changing(self, *, create: bool = False) -> Iterator[None]:
        """Start from what is on disk, and drop whatever a failed change left in memory."""
        with self._store.writing(create=create):
            self._version = self._loaded = None
            try:
                yield
            except BaseException:
                self._version = self._loaded = None
                raise

    def _commit(self, change: Mapping[str, Any], skills: Iterable[Skill]) -> Version:
        self._version = self._store.commit(Version(change, tuple(skills), self._parts.save()))
        return self._version


def _check_skill(skill: str | None, choices: Iterable[Skill]) -> None:
    if skill is not None and skill not in (names := [known.name for known in choices]):
        raise unknown("skill", skill, names)


def _check_seed(seed: int) -> None:
    if not 0 <= seed <= _MAX_SEED:
        raise UsageError(f"The seed must be from 0 to {_MAX_SEED}.")


def _seconds_since(started: float) -> float:
    return round(time.perf_counter() - started, 2)
