"""What goes wrong with a request, as the client is told it and as the log is."""

import logging
import traceback
from http import HTTPStatus
from typing import Any

from everlearn.errors import BotError, EverlearnError, ModelError
from everlearn.server.rasa import RASA_VERSION

logger = logging.getLogger(__name__)

_REASONS = {401: "NotAuthenticated", 413: "PayloadTooLarge"}


class RequestError(EverlearnError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(status, message)
        self.status, self.message = status, message

    def __str__(self) -> str:
        return self.message

    def to_json(self) -> dict[str, Any]:
        """Rasa's shape, which every route shares."""
        return {
            "version": RASA_VERSION,
            "status": "failure",
            "message": self.message,
            "reason": _REASONS.get(self.status) or HTTPStatus(self.status).phrase.replace(" ", ""),
            "details": {},
            "help": None,
            "code": self.status,
        }


def explained(error: BaseException) -> RequestError:
    if not isinstance(error, Exception):
        return RequestError(503, "The server was stopped before it had finished this.")
    if isinstance(error, RequestError):
        return error
    if isinstance(error, EverlearnError):
        return RequestError(409 if isinstance(error, BotError | ModelError) else 400, str(error))
    # An unforeseen error's own message may quote a user's text, so only its place is logged.
    logger.error("%s in:\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return RequestError(500, f"The server met an unforeseen {type(error).__name__}. Its log says where.")
