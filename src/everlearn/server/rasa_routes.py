"""The routes that Rasa and its health checks call."""

import asyncio

from fastapi import APIRouter, Request

from everlearn.errors import BotError, DataError
from everlearn.server import jobs
from everlearn.server.guard import check_token
from everlearn.server.rasa import RASA_VERSION
from everlearn.server.responses import Json, documented
from everlearn.server.service import Service

_VERSION = {"version": RASA_VERSION, "minimum_compatible_version": RASA_VERSION}
_GUESS = {"name": "book_flight", "confidence": 0.97}
_ANSWER = {
    "text": "fly to Oslo",
    "intent": _GUESS,
    "intent_ranking": [_GUESS],
    "entities": [{"entity": "city", "start": 7, "end": 11, "value": "Oslo"}],
}


def rasa_routes(service: Service) -> APIRouter:
    routes = APIRouter(tags=["Rasa"])

    @routes.post("/model/parse", openapi_extra=documented(_ANSWER, {"text": "fly to Oslo"}))
    async def parse_as_rasa(request: Request) -> Json:
        """Parse a message or decode a `/intent{...}` payload. The token may also be `token` in the body."""
        body = jobs.json_object(await request.body())
        check_token(request, service.token, body.get("token"))
        if not isinstance(text := body.get("text"), str):
            raise DataError('The body needs a "text", like {"text": "hello"}.')
        parsing = service.workers.run(jobs.parse_for_rasa, text)
        if service.duckling is None:
            answer, outcome = await parsing
        else:
            (answer, outcome), entities = await asyncio.gather(parsing, service.duckling.entities(text))
            if entities is None:
                service.metrics.duckling_misses.inc()
            elif outcome != "payload":
                answer["entities"] += entities
        service.note(text, outcome)
        return Json(answer)

    @routes.get("/version", openapi_extra=documented(_VERSION) | {"security": []})
    async def version() -> Json:
        """The release of Rasa whose protocol this server speaks."""
        return Json(_VERSION)

    status_example = {"model_file": "mybot", "model_id": "3", "num_active_training_jobs": 0}

    @routes.get("/status", openapi_extra=documented(status_example))
    async def status_as_rasa() -> Json:
        """The bot's name, the version that answers, and whether a lesson is running."""
        if not service.workers.serving.version:
            raise BotError("The bot has learned nothing yet. Teach it in the console.")
        model = {"model_file": service.name, "model_id": str(service.workers.serving.version)}
        return Json(model | {"num_active_training_jobs": int(service.teacher.is_teaching)})

    return routes
