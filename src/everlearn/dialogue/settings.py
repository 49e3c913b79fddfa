"""What every dialogue method can be told."""

from typing import Annotated

from pydantic import StringConstraints

from everlearn.settings import Settings


class DialogueSettings(Settings):
    lasting = frozenset({"fallback"})

    fallback: Annotated[str, StringConstraints(min_length=1)] = "Sorry, I have nothing on that."
    """Said when the fitting reply needs a fact that neither the table nor the dialogue holds."""
