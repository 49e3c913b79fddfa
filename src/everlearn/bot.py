"""The public object: lessons in, parses and replies out."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace as changed
from pathlib import Path
from typing import TYPE_CHECKING, Any

from everlearn import answering
from everlearn.catalog import KINDS, Kind, Skill
from everlearn.errors import DataError, UsageError, unknown
from everlearn.formats.columns import USUAL, Columns
from everlearn.knowledge import Knowledge
from everlearn.method import check_seed, role_of
from everlearn.progress import SILENT, Progress
from everlearn.store import Store, history
from everlearn.store.files import DamagedError

# Reading, teaching and scoring are imported on first use, so that looking at a bot starts quickly.
if TYPE_CHECKING:
    from everlearn.dialogue import Responder
    from everlearn.dialogues import Dialogue, Reply
    from everlearn.evaluation import Evaluation
    from everlearn.examples import Example, Parse
    from everlearn.formats import Format
    from everlearn.formats.gathering import Gathered, Sources
    from everlearn.formats.writers import Converted
    from everlearn.lesson import Lesson
    from everlearn.store.version import Version
    from everlearn.understanding import Understander

PathLike = str | os.PathLike[str]

DEFAULT_MAX_LOSS = 1.0


class Bot:
    """A folder of numbered versions. It answers from the version that was current when it was opened
    or last changed, and every change starts from the version that is current on disk."""

    def __init__(self, path: PathLike) -> None:
        """Touch nothing yet: `learn` creates a missing bot, and `rollback` mends a damaged one."""
        self.path = Path(path)
        self._store = Store(self.path)
        self._opened: Knowledge | None = None

    @classmethod
    def open(cls, path: PathLike, *, create: bool = False) -> Bot:
        """Open a bot and check its current version's files against their hashes."""
        bot = cls(path)
        if create and not bot._store.exists():
            with bot._store.writing(create=True):
                pass
        bot._opened = bot._read_current()
        return bot

    @property
    def version(self) -> int:
        """The number of the version that answers, or 0 before the first lesson."""
        return self._knowledge.number

    def latest_on_disk(self) -> int:
        """The number of the version that is current on disk now. It reads one small file."""
        return self._store.current_number()

    def skills(self) -> list[Skill]:
        return list(self._knowledge.skills.values())

    def responses(self) -> Mapping[str, Sequence[Mapping[str, Any]]]:
        """The `responses` of the Rasa files that were taught, under keys like `utter_faq/pets`."""
        lexicons = self._reading(lambda knowledge: knowledge.lexicons).values()
        return {name: texts for lexicon in lexicons for name, texts in lexicon.responses.items()}

    def history(self) -> list[Version]:
        """Every version that is kept and readable, oldest first."""
        return history.readable_versions(self._store)

    def learn(
        self,
        sources: Sources | Gathered,
        *,
        skill: str | None = None,
        method: str | None = None,
        model: PathLike | None = None,
        seed: int = 0,
        settings: Mapping[str, Any] | None = None,
        replace: bool = False,
        check: Sources | None = None,
        max_loss: float = DEFAULT_MAX_LOSS,
        validation: Sources | None = None,
        columns: Columns = USUAL,
        keep_examples: bool = False,
        progress: Progress = SILENT,
    ) -> Lesson:
        """Learn from files, examples or dialogues, and commit one new version or nothing.

        Raises `CheckFailedError` if the lesson loses more than `max_loss` points on the `check` examples.
        A dialogue method that stops early does so on the `validation` dialogues.
        With `keep_examples`, the bot keeps the rows of this lesson and of all later ones.
        """
        from everlearn import testing
        from everlearn.formats.gathering import gather
        from everlearn.lesson import CheckFailedError
        from everlearn.teaching import Teacher

        started = time.perf_counter()
        rows = gather(sources, columns)
        if rows.examples and rows.dialogues:
            raise DataError("This holds both examples and dialogues. Teach them in two lessons.")
        tests = None if check is None else testing.gather_tests(check, columns)
        held_out = [] if validation is None else [dialogue for _, dialogue in gather(validation).dialogues]
        teacher = Teacher(method, _named(model), settings or {}, seed, progress, held_out)
        if not max_loss >= 0:
            raise UsageError("The most that a lesson may lose must be 0 points or more.")

        with self._changing(create=True) as knowledge:
            gate = tests and testing.Gate(knowledge, tests, progress)
            if keep_examples:
                knowledge.keep_examples(True)
            lesson = teacher.teach(knowledge, rows, skill, replacing=replace)
            if gate:
                verdict = gate.verdict(max_loss)
                lesson = changed(lesson, check=verdict, seconds=_seconds_since(started))
                if not verdict.passed:
                    raise CheckFailedError(lesson, verdict)
            return self._commit_lesson(lesson, "replace" if replace else "learn", seed, started)

    def rebuild(
        self,
        *,
        method: str | None = None,
        model: PathLike | None = None,
        seed: int = 0,
        settings: Mapping[str, Any] | None = None,
        progress: Progress = SILENT,
    ) -> Lesson:
        """Make a new version from the kept examples alone, by another method or model if one is given."""
        from everlearn.teaching import Teacher

        started = time.perf_counter()
        teacher = Teacher(method, _named(model), settings or {}, seed, progress)
        with self._changing() as knowledge:
            return self._commit_lesson(teacher.rebuild(knowledge), "rebuild", seed, started)

    def export(self, to: Format = "jsonl", *, skill: str | None = None) -> Converted:
        """The kept examples as they stand after every correction, with the lexicons."""
        from everlearn.conversion import exported

        return self._reading(lambda knowledge: exported(knowledge, to, knowledge.skill_named(skill)))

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

    def _edit(self, kinds: Sequence[Kind], old: str, new: str | None, skill: str | None) -> Version:
        with self._changing() as knowledge:
            edit = knowledge.edit(kinds, old, new, skill)
            return self._commit({"action": "forget" if new is None else "rename", **vars(edit)})

    def configure(
        self,
        settings: Mapping[str, Any] | None = None,
        *,
        keep_examples: bool | None = None,
        model: PathLike | None = None,
    ) -> Version:
        """Change lasting settings such as `refusal`, whether examples are kept, or where the model now is."""
        with self._changing() as knowledge:
            changes: dict[str, Any] = {}
            if model is not None:
                knowledge.parts.relocate(os.fspath(model))
                changes["model"] = os.fspath(model)
            if keep_examples is not None:
                knowledge.keep_examples(keep_examples)
                changes["keep_examples"] = keep_examples
            if settings or not changes:
                changes |= knowledge.configure(settings or {})
            return self._commit({"action": "configure", "settings": changes})

    def parse(self, text: str, *, skill: str | None = None) -> Parse:
        return self.parse_many([text], skill=skill)[0]

    def parse_many(self, texts: Iterable[str], *, skill: str | None = None) -> list[Parse]:
        return list(self.parse_stream(texts, skill=skill))

    def parse_stream(self, texts: Iterable[str], *, skill: str | None = None) -> Iterator[Parse]:
        """One parse for each text, in order, holding only a few at a time."""
        if isinstance(texts, str):
            raise UsageError("Give a list of texts, or call parse() with one.")
        yield from answering.parses(self._ready(to_parse=True), texts, skill)

    def reply(self, dialogue: Dialogue | Mapping[str, Any], *, skill: str | None = None) -> Reply:
        """Answer a dialogue's last turn, which has no `system` yet."""
        return self.reply_many([dialogue], skill=skill)[0]

    def reply_many(
        self, dialogues: Iterable[Dialogue | Mapping[str, Any]], *, skill: str | None = None
    ) -> list[Reply]:
        return answering.replies(self._ready(to_reply=True), dialogues, skill)

    def evaluate(
        self,
        sources: Sources,
        *,
        skill: str | None = None,
        columns: Columns = USUAL,
        progress: Progress = SILENT,
    ) -> Evaluation:
        from everlearn import testing

        tests = testing.gather_tests(sources, columns)
        knowledge = self._ready(to_parse=bool(tests.examples), to_reply=bool(tests.dialogues))
        return testing.scored(knowledge, tests, skill, progress)

    def sample(self, skill: str, count: int = 10, *, seed: int = 0) -> list[Example]:
        """Examples that the bot writes itself, as it does to practise an old skill."""
        check_seed(seed)
        return self._reading(lambda knowledge: answering.samples(knowledge, skill, count, seed))

    def rollback(self, version: int | None = None) -> Version:
        """Make a version current: by default, the nearest sound one that the current one was made from."""
        target = history.roll_back(self._store, version)
        self._opened = Knowledge(self.path, self._store.objects, target)
        return target

    def purge(self, keep: int = 1) -> list[int]:
        """Keep `keep` versions, the current one and the newest. Return the numbers of those deleted."""
        return history.purge(self._store, keep)

    @property
    def understander(self) -> Understander:
        """The method behind `parse`, loaded on first use. During a lesson it is the one in training."""
        return self._ready(to_parse=True).understander()

    @property
    def responder(self) -> Responder:
        """The method behind `reply`, loaded on first use."""
        return self._ready(to_reply=True).responder()

    @property
    def _knowledge(self) -> Knowledge:
        self._opened = self._opened or self._read_current()
        return self._opened

    def _read_current(self) -> Knowledge:
        while True:
            number = self._store.current_number()
            try:
                if version := self._store.version(number) if number else None:
                    self._store.verify(version)
                return Knowledge(self.path, self._store.objects, version)
            except DamagedError:
                if self._store.current_number() == number:  # Otherwise it was purged while it was read.
                    raise

    def _reading[Result](self, read: Callable[[Knowledge], Result]) -> Result:
        """If another process purged this version before its files were loaded, go on to the current one."""
        while True:
            knowledge = self._knowledge
            try:
                return read(knowledge)
            except DamagedError:
                if knowledge.number in (*self._store.numbers(), self._store.current_number()):
                    raise
                self._opened = None

    def _ready(self, *, to_parse: bool = False, to_reply: bool = False) -> Knowledge:
        def loaded(knowledge: Knowledge) -> Knowledge:
            if to_parse:
                _ = knowledge.understander(), knowledge.matcher
            if to_reply:
                knowledge.responder()
            return knowledge

        return self._reading(loaded)

    @contextmanager
    def _changing(self, *, create: bool = False) -> Iterator[Knowledge]:
        """Start from what is on disk, and drop whatever a failed change left in memory."""
        with self._store.writing(create=create):
            self._opened = self._read_current()
            try:
                yield self._opened
            except BaseException:
                self._opened = None
                raise

    def _commit(self, change: Mapping[str, Any]) -> Version:
        version = self._store.commit(self._knowledge.as_version(change))
        self._knowledge.number = version.number
        return version

    def _commit_lesson(self, lesson: Lesson, action: str, seed: int, started: float) -> Lesson:
        change = {"action": action, "skills": lesson.skills, "seed": seed}
        version = self._commit(change | ({"dialogues": True} if role_of(lesson.method) == "dialogue" else {}))
        return changed(lesson, version=version.number, seconds=_seconds_since(started))


def _named(model: PathLike | None) -> str | None:
    return None if model is None else os.fspath(model)


def _seconds_since(started: float) -> float:
    return round(time.perf_counter() - started, 2)
