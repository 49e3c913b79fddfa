"""JSON on its way out."""

import json
from typing import Any

from starlette.responses import JSONResponse

from everlearn.server.failures import RequestError


class Json(JSONResponse):
    def render(self, content: Any) -> bytes:
        """In ASCII, because half of a surrogate pair, which a client may send, has no UTF-8."""
        return json.dumps(content, separators=(",", ":")).encode()


def failure_response(error: RequestError) -> Json:
    return Json(
        error.to_json(), error.status, {"WWW-Authenticate": "Bearer"} if error.status == 401 else None
    )


def documented(reply: object, body: object = None) -> dict[str, Any]:
    """A route's part of the OpenAPI document: examples of its reply and of a body that it reads itself."""
    extra: dict[str, Any] = {"responses": {"200": {"content": {"application/json": {"example": reply}}}}}
    if isinstance(body, bytes):
        content = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
        return extra | {"requestBody": {"required": True, "content": content}}
    if body is not None:
        described = {"application/json": {"schema": {"type": "object"}, "example": body}}
        return extra | {"requestBody": {"required": True, "content": described}}
    return extra
