"""Dates and amounts from a Duckling server, as Rasa's entities."""

import asyncio
import json
import logging
import math
import time
from typing import Any

import httpx

from everlearn.errors import UsageError
from everlearn.server.options import DucklingOptions

logger = logging.getLogger(__name__)

_SECONDS_TO_ANSWER = 1.0
_SECONDS_LEFT_ALONE = 2.0
_FAILURES_IN_AN_OUTAGE = 3


class Duckling:
    def __init__(self, options: DucklingOptions) -> None:
        try:
            url = httpx.URL(options.url)
        except httpx.InvalidURL:
            url = httpx.URL()
        if url.scheme not in ("http", "https") or not url.host:
            raise UsageError("--duckling needs a URL, like http://localhost:8000.")
        self._dimensions = options.dimensions
        fields = {"locale": options.locale, "tz": options.timezone}
        fields["dims"] = json.dumps(options.dimensions) if options.dimensions else None
        self._fields = {key: value for key, value in fields.items() if value}
        # A proxy in the environment is not meant to see users' text.
        self._client = httpx.AsyncClient(base_url=url, trust_env=False)
        self._failures_in_a_row, self._ask_again_at = 0, -math.inf

    async def entities(self, text: str) -> list[dict[str, Any]] | None:
        """None if Duckling gives no usable answer in time. While it is down, few requests wait for it."""
        if self._failures_in_a_row >= _FAILURES_IN_AN_OUTAGE:
            if time.monotonic() < self._ask_again_at:
                return None
            self._ask_again_at = time.monotonic() + _SECONDS_LEFT_ALONE
        form = {"text": text.encode(errors="replace").decode(), "reftime": int(time.time()) * 1000}
        try:
            async with asyncio.timeout(_SECONDS_TO_ANSWER):
                response = await self._client.post("/parse", data=form | self._fields)
            entities = [_entity(match) for match in response.raise_for_status().json()]
        except (httpx.HTTPError, TimeoutError, ValueError, LookupError, TypeError, AttributeError) as error:
            if not self._failures_in_a_row:
                logger.warning("Duckling failed (%s). Parses go on without it.", type(error).__name__)
            self._failures_in_a_row += 1
            self._ask_again_at = time.monotonic() + _SECONDS_LEFT_ALONE
            return None
        self._failures_in_a_row = 0
        return [entity for entity in entities if not self._dimensions or entity["entity"] in self._dimensions]

    async def close(self) -> None:
        await self._client.aclose()


def _entity(match: dict[str, Any]) -> dict[str, Any]:
    details = match["value"]
    ends = {end: details.get(end, {}).get("value") for end in ("to", "from")}
    return {
        "entity": match["dim"],
        "start": match["start"],
        "end": match["end"],
        "text": match["body"],
        "value": ends if details.get("type") == "interval" else details.get("value"),
        "confidence": 1.0,
        "additional_info": details,
        "extractor": "DucklingEntityExtractor",
    }
