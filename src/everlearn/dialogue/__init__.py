"""The protocol of methods that reply to a dialogue over a knowledge base."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence

from everlearn.catalog import Edit
from everlearn.dialogues import Dialogue, Reply
from everlearn.method import Method


class Responder(Method[Dialogue]):
    role = "dialogue"

    @abstractmethod
    def reply(self, dialogues: Sequence[Dialogue], skill: str | None) -> list[Reply]:
        """Answer each dialogue's last turn. With no skill given, work it out."""


def renamed[Kept](by_skill: Mapping[str, Kept], edit: Edit) -> dict[str, Kept]:
    """What is kept for each skill, after one is renamed or forgotten."""
    return {name: kept for old, kept in by_skill.items() if (name := edit.applied_to(old))}
