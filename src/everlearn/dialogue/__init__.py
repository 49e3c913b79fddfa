"""The protocol of methods that reply to a dialogue over a knowledge base."""

from abc import abstractmethod
from collections.abc import Sequence

from everlearn.dialogues import Dialogue, Reply
from everlearn.method import Method


class Responder(Method[Dialogue]):
    @abstractmethod
    def reply(self, dialogues: Sequence[Dialogue], skill: str | None) -> list[Reply]:
        """Answer each dialogue's last turn. With no skill given, work it out."""
