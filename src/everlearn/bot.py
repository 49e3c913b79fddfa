"""The public object: lessons in, parses out."""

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

from everlearn.catalog import KINDS, Edit, Kind, Skill, assign_skills, plan_edit
from everlearn.checks import check_lesson
from everlearn.errors import BotError, UsageError, unknown
from everlearn.evaluation import Evaluation, compare, evaluate
from everlearn.examples import Example, Parse
from everlearn.formats import Sources, gather
from everlearn.lesson import CheckFailedError, Lesson
from everlearn.method import DEFAULT_METHOD, Material, method_type
from everlearn.pretrained import Pretrained
from everlearn.progress import SILENT, Progress
from everlearn.store import Store
from everlearn.store.objects import StoredState
from everlearn.store.version import Part, Version
from everlearn.understanding import Sampler, Understander

logger = logging.getLogger(__name__)

DEFAULT_MAX_LOSS = 1.0
_UNDERSTANDING = "understanding"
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
        self._understander: Understander | None = None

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
        progress: Progress = SILENT,
    ) -> Lesson:
        """Learn from files or examples, and commit one new version or nothing.

        Raises `CheckFailedError` if the lesson loses more than `max_loss` points on the `check` examples.
        """
        started = time.perf_counter()
        rows = gather(sources)
        tests = [] if check is None else [example for _, example in gather(check)]
        _check_seed(seed)
        if not max_loss >= 0:
            raise UsageError("The most that a lesson may lose must be 0 points or more.")
        warnings: list[str] = []

        def warn(message: str) -> None:
            warnings.append(message)
            logger.warning(message)

        with self._changing(create=True):
            known = self.skills()
            by_skill = assign_skills(rows, known, skill, replacing=replace)
            before = self._parse_examples(tests, None, progress) if tests and known else None
            part, understander = self._prepare(
                method, None if model is None else os.fspath(model), settings or {}
            )
            skills = {old.name: old for old in known}
            for name in by_skill:
                if replace and name in skills:
                    del skills[name]
                    understander.edit(Edit("skill", name, name))
            for warning in check_lesson(by_skill, skills):
                warn(warning)
            estimates = understander.learn(Material(by_skill, seed, progress, warn))

            counts = {name: len(examples) for name, examples in by_skill.items()}
            lesson = Lesson(None, part.method, counts, 0.0, warnings, estimates, None)
            if tests:
                verdict = compare(tests, before, self._parse_examples(tests, None, progress), known, max_loss)
                lesson = changed(lesson, check=verdict, seconds=_seconds_since(started))
                if not verdict.passed:
                    raise CheckFailedError(lesson, verdict)
            for name, examples in by_skill.items():
                skills[name] = skills.get(name, Skill(name)).with_examples(examples)
            change = {"action": "replace" if replace else "learn", "skills": counts, "seed": seed}
            version = self._commit(change, skills.values(), part)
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
            lasting = method_type(self._part().method).settings_type.lasting
            if not settings or settings.keys() - lasting:
                raise UsageError(
                    f"Outside a lesson, this bot takes only --set for: {', '.join(sorted(lasting))}."
                )
            part, _ = self._load(self._part(), settings)
            change = {"action": "configure", "settings": {key: part.settings[key] for key in settings}}
            return self._commit(change, self.skills(), part)

    def _edit(self, kinds: Sequence[Kind], old: str, new: str | None, skill: str | None) -> Version:
        with self._changing():
            self._check_skill(skill)
            edit = plan_edit(self.skills(), kinds, old, new, skill)
            self.understander.edit(edit)
            change = {"action": "forget" if new is None else "rename", **vars(edit)}
            return self._commit(
                change, filter(None, (known.edited(edit) for known in self.skills())), self._part()
            )

    def parse(self, text: str, *, skill: str | None = None) -> Parse:
        return self.parse_many([text], skill=skill)[0]

    def parse_many(self, texts: Iterable[str], *, skill: str | None = None) -> list[Parse]:
        return list(self.parse_stream(texts, skill=skill))

    def parse_stream(self, texts: Iterable[str], *, skill: str | None = None) -> Iterator[Parse]:
        """One parse for each text, in order, holding only a few at a time."""
        if isinstance(texts, str):
            raise UsageError("Give a list of texts, or call parse() with one.")
        self._check_skill(skill)
        understander, remaining = self.understander, iter(texts)
        while chunk := list(islice(remaining, _TEXTS_AT_ONCE)):
            # Half of a surrogate pair becomes one "?", which tokenizers accept and which keeps offsets.
            readable = [text.encode(errors="replace").decode() for text in chunk if text.strip()]
            parses = iter(understander.parse(readable, skill) if readable else ())
            for text in chunk:
                parse = next(parses) if text.strip() else Parse(text)
                yield parse if parse.text == text else changed(parse, text=text).with_slots(parse.slots)

    def evaluate(
        self, sources: Sources, *, skill: str | None = None, progress: Progress = SILENT
    ) -> Evaluation:
        examples = [example for _, example in gather(sources)]
        return evaluate(examples, self._parse_examples(examples, skill, progress))

    def _parse_examples(
        self, examples: Sequence[Example], skill: str | None, progress: Progress
    ) -> list[Parse]:
        progress.start("Evaluating", len(examples))
        parses = []
        for parse in self.parse_stream((example.text for example in examples), skill=skill):
            parses.append(parse)
            progress.advance()
        return parses

    def sample(self, skill: str, count: int = 10, *, seed: int = 0) -> list[Example]:
        """Examples that the bot writes itself, as it does to practise an old skill."""
        self._check_skill(skill)
        _check_seed(seed)
        if not isinstance(self.understander, Sampler):
            raise UsageError(
                f"{self._part().method} does not write examples. A bot that learns by pcll does."
            )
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
        self._version, self._understander = target, None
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
        return self._understander or self._load(self._part(), {})[1]

    def _current(self) -> Version | None:
        self._version = self._version or self._store.current()
        return self._version

    def _part(self) -> Part:
        current = self._current()
        if not current or _UNDERSTANDING not in current.parts:
            raise BotError(
                f"{self.path} has learned no intents or slots yet. Teach it with `everlearn learn`."
            )
        return current.parts[_UNDERSTANDING]

    def _check_skill(self, skill: str | None) -> None:
        names = [known.name for known in self.skills()]
        if skill is not None and skill not in names:
            raise unknown("skill", skill, names)

    @contextmanager
    def _changing(self, *, create: bool = False) -> Iterator[None]:
        """Start from what is on disk, and drop whatever a failed change left in memory."""
        with self._store.writing(create=create):
            self._version = self._understander = None
            try:
                yield
            except BaseException:
                self._version = self._understander = None
                raise

    def _prepare(
        self, method: str | None, model: str | None, given: Mapping[str, Any]
    ) -> tuple[Part, Understander]:
        current = self._current()
        part = current.parts.get(_UNDERSTANDING) if current else None
        if part is None:
            method = DEFAULT_METHOD if method is None else method
            kind = method_type(method)
            kind.settings_type.resolve(given, {})  # A mistyped key should not wait for a download.
            name = kind.default_model if model is None else model
            return self._load(Part(method, None if name is None else Pretrained.find(name), {}, {}), given)
        if method not in (None, part.method):
            method_type(method or "")
            raise UsageError(f"This bot learns by {part.method}. Leave out --method, or start a new bot.")
        if model and part.model and not part.model.is_called(model):
            raise UsageError(f"This bot is built on {part.model.id}. Leave out --model, or start a new bot.")
        return self._load(part, given)

    def _load(self, part: Part, given: Mapping[str, Any]) -> tuple[Part, Understander]:
        kind = method_type(part.method)
        settings = kind.settings_type.resolve(given, part.settings)
        understander = cast(Understander, kind(part.model, settings))
        if part.files:
            understander.restore(StoredState(self._store.objects, part.files))
        self._understander = understander
        return changed(part, settings=settings.to_remember()), understander

    def _commit(self, change: Mapping[str, Any], skills: Iterable[Skill], part: Part) -> Version:
        files = {
            name: self._store.objects.put(name, value) for name, value in self.understander.state().items()
        }
        current = self._current()
        parts = {**(current.parts if current else {}), _UNDERSTANDING: changed(part, files=files)}
        self._version = self._store.commit(Version(change, tuple(skills), parts))
        return self._version


def _check_seed(seed: int) -> None:
    if not 0 <= seed <= _MAX_SEED:
        raise UsageError(f"The seed must be from 0 to {_MAX_SEED}.")


def _seconds_since(started: float) -> float:
    return round(time.perf_counter() - started, 2)
