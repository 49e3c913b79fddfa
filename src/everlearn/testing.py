"""Putting a version to the user's test rows: for `evaluate`, and before and after a lesson."""

from everlearn.answering import parses, replies
from everlearn.dialogues import Dialogue
from everlearn.errors import DataError
from everlearn.evaluation import Answers, Evaluation, compare, evaluate
from everlearn.formats.columns import Columns
from everlearn.formats.gathering import Gathered, Sources, gather
from everlearn.knowledge import Knowledge
from everlearn.lesson import Check
from everlearn.progress import Progress


def gather_tests(sources: Sources, columns: Columns) -> Gathered:
    tests = gather(sources, columns)
    if not tests.examples and not tests.dialogues:
        raise DataError("There are no examples to score, only synonyms, tables or responses. Give some.")
    return tests


def scored(knowledge: Knowledge, tests: Gathered, skill: str | None, progress: Progress) -> Evaluation:
    return evaluate(_answers(knowledge, tests, skill, progress))


class Gate:
    """Made before a lesson, and asked for its verdict after."""

    def __init__(self, knowledge: Knowledge, tests: Gathered, progress: Progress) -> None:
        self._knowledge, self._tests, self._progress = knowledge, tests, progress
        self._known = list(knowledge.skills.values())
        answerable = Gathered(
            tests.examples if knowledge.understands else [], tests.dialogues if knowledge.replies else []
        )
        self._before = _answers(knowledge, answerable, None, progress) if self._known else None

    def verdict(self, max_loss: float) -> Check:
        after = _answers(self._knowledge, self._tests, None, self._progress)
        return compare(self._before, after, self._known, max_loss)


def _answers(knowledge: Knowledge, tests: Gathered, skill: str | None, progress: Progress) -> Answers:
    progress.start("Evaluating", len(tests.examples) + len(tests.dialogues))
    examples, parsed = [example for _, example in tests.respelled(knowledge.labels()).examples], []
    if examples:
        for pair in zip(examples, parses(knowledge, (e.text for e in examples), skill), strict=True):
            parsed.append(pair)
            progress.advance()
    replied: dict[str, list[tuple[Dialogue, list[str]]]] = {}
    for file, dialogue in tests.dialogues:
        texts = [reply.reply for reply in replies(knowledge, dialogue.questions(), skill)]
        replied.setdefault(file, []).append((dialogue, texts))
        progress.advance()
    return Answers(parsed, replied)
