"""A parse as Rasa 3.6 would give it."""

import json
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from pydantic_core import from_json

from everlearn.bot import Bot
from everlearn.examples import Guess, Parse, SlotValue
from everlearn.words import word_spans

RASA_VERSION = "3.6.21"

# Rasa reports its fallback's threshold as the confidence, and this is its default.
_FALLBACK = {"name": "nlu_fallback", "confidence": 0.3}
_PAYLOAD = re.compile(r"/([^@{]+)(?:@([\d.]+))?(\{.+\})?", re.ASCII)


def answer(bot: Bot, parse: Parse) -> dict[str, Any]:
    ranking = _ranking(parse.ranking)
    if parse.intent is None:
        ranking.insert(0, _FALLBACK)
    selector = _response_selector(bot, parse.ranking)
    intent = ranking[0]
    if intent["name"] in selector["all_retrieval_intents"] and intent["name"] in selector:
        full_name = selector[intent["name"]]["response"]["intent_response_key"]
        intent = intent | {"full_retrieval_intent_name": full_name}
    return {
        "text": parse.text,
        "text_tokens": [span for span in word_spans(parse.text) if parse.text[span[0]].isalnum()],
        "intent": intent,
        "intent_ranking": ranking,
        "entities": [_entity(slot) for slot in parse.slots or parse.refused_slots],
        "response_selector": selector,
    }


def _base(intent: str) -> str:
    """`faq` for the retrieval intent `faq/pets`. Any other name is its own base."""
    base, _, key = intent.partition("/")
    return base if base and key and "/" not in key else intent


def _ranking(guesses: Sequence[Guess]) -> list[dict[str, Any]]:
    totals: dict[str, float] = {}
    for guess in guesses:
        base = _base(guess.intent)
        totals[base] = totals.get(base, 0) + guess.confidence
    best_first = sorted(totals.items(), key=lambda pair: -pair[1])
    return [{"name": name, "confidence": round(min(total, 1.0), 4)} for name, total in best_first]


def _entity(slot: SlotValue) -> dict[str, Any]:
    confidence = 1.0 if slot.confidence is None else slot.confidence
    entity: dict[str, Any] = {"entity": slot.name, "start": slot.start, "end": slot.end, "value": slot.value}
    entity |= {"confidence_entity": confidence, "extractor": "everlearn"}
    for key, label in (("role", slot.role), ("group", slot.group)):
        if label is not None:
            entity |= {key: label, f"confidence_{key}": confidence}
    return entity | {"processors": ["EntitySynonymMapper"]} if slot.synonym else entity


@lru_cache(maxsize=1)
def _retrieval(bot: Bot, _version: int) -> tuple[list[str], dict[str, Any]]:
    names = (name for skill in bot.skills() for name in skill.intents)
    return sorted({_base(name) for name in names if _base(name) != name}), dict(bot.responses())


def _response_selector(bot: Bot, guesses: Sequence[Guess]) -> dict[str, Any]:
    bases, responses = _retrieval(bot, bot.version)
    keyed = [guess for guess in guesses if _base(guess.intent) != guess.intent] if bases else []
    # Rasa looks under the intent's own name first, and only from there fills in the full name.
    named = {base: own for base in bases if (own := [g for g in keyed if _base(g.intent) == base])}
    selections = {name: _selection(own, responses) for name, own in ({"default": keyed} | named).items()}
    return selections | {"all_retrieval_intents": bases}


def _selection(guesses: Sequence[Guess], responses: dict[str, Any]) -> dict[str, Any]:
    total = sum(guess.confidence for guess in guesses) or 1
    ranking = [
        {"intent_response_key": g.intent, "confidence": round(g.confidence / total, 4)} for g in guesses
    ]
    best = ranking[0] if ranking else {"intent_response_key": None, "confidence": 0.0}
    action = f"utter_{best['intent_response_key']}"
    known = responses.get(action) or ([{"text": guesses[0].intent}] if guesses else None)
    return {"response": {"responses": known, **best, "utter_action": action}, "ranking": ranking}


def decode_payload(text: str) -> dict[str, Any] | None:
    """A button's `/intent@0.8{"entity": "value"}`, or None for ordinary text."""
    text = text.strip()
    if not (match := _PAYLOAD.match(text)):
        return None
    intent = {"name": match[1].strip(), "confidence": _payload_confidence(match[2])}
    place = {"start": match.start(3), "end": match.end(3), "extractor": "RegexMessageHandler"}
    entities = [
        {"entity": name, "value": value, **place}
        for name, values in _payload_entities(match[3]).items()
        for value in (values if isinstance(values, list) else [values])
    ]
    return {"text": text, "intent": intent, "intent_ranking": [intent], "entities": entities}


def _payload_confidence(written: str | None) -> float:
    try:
        return min(float(written or 1), 1.0)
    except ValueError:
        return 0.0


def _payload_entities(written: str | None) -> dict[str, Any]:
    try:
        entities = from_json(written or "{}")  # Unlike json.loads, it stops at a depth that can be sent on.
        json.dumps(entities, allow_nan=False)  # NaN and 1e999 are read, but no JSON reply can hold them.
    except ValueError, TypeError:
        return {}
    return entities
