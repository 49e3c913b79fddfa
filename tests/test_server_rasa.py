"""The server as Rasa sees it."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

import pytest

from everlearn import Bot, demo
from tests.serving import serving, until

FAQ = ["faq/pets", "faq/food"]
NLU = """
nlu:
- intent: faq/pets
  examples: |
    - can I bring my dog
    - are cats allowed
    - may my puppy come
    - is a pet welcome
- intent: faq/food
  examples: |
    - is there a meal
    - do you serve lunch
    - can I buy snacks
    - what is there to eat
- intent: ferry
  examples: |
    - a ferry to [SH]{"entity": "port", "role": "to", "value": "Storholm"}
    - a boat to [Kiel]{"entity": "port", "role": "to"}
    - sail to [Hull]{"entity": "port", "role": "to"}
responses:
  utter_faq/pets:
  - text: Pets travel free.
"""


@pytest.fixture(scope="module")
def bot(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rasa")
    (folder / "nlu.yml").write_text(NLU)
    bot = Bot(folder / "mybot")
    bot.learn(demo.FOLDER / "travel.jsonl")
    bot.learn(folder / "nlu.yml")
    return bot


@pytest.fixture(scope="module")
def server(bot):
    with serving(bot.path) as server:
        yield server


def test_a_parse_is_the_bots_own_in_rasas_shape(server, bot):
    text = "🎉🎉 book a flight to Lisbon!"
    answer, own = server.rasa(text), bot.parse(text)

    assert answer["text"] == text
    assert answer["intent"] == {"name": "book_flight", "confidence": pytest.approx(own.confidence, abs=1e-3)}
    assert answer["intent_ranking"][0] == answer["intent"]
    confidences = [guess["confidence"] for guess in answer["intent_ranking"]]
    assert confidences == sorted(confidences, reverse=True)
    (entity,) = answer["entities"]
    assert [entity[key] for key in ("entity", "value", "start", "end")] == ["city", "Lisbon", 20, 26]
    assert " ".join(text[start:end] for start, end in answer["text_tokens"]) == "book a flight to Lisbon"


@pytest.mark.parametrize("text", ["who painted the Mona Lisa", "xqzv plkw rrt", "", " \n", "/", "\ud83d"])
def test_what_the_bot_refuses_is_a_fallback(server, text):
    answer = server.post("/model/parse", content=json.dumps({"text": text})).json()
    assert answer["intent"] == answer["intent_ranking"][0] == {"name": "nlu_fallback", "confidence": 0.3}
    assert answer["text"] == text


def test_entities_stay_on_a_fallback(server):
    answer = server.rasa("who was the first mayor of Lisbon")
    assert answer["intent"]["name"] == "nlu_fallback"
    assert "Lisbon" in [entity["value"] for entity in answer["entities"]]


def test_a_retrieval_intent_pools_its_keys_and_selects_a_response(server, bot):
    answer = server.rasa("could I bring a dog along")
    pooled = sum(g.confidence for g in bot.parse(answer["text"]).ranking if g.intent in FAQ)

    assert answer["intent"] == {
        "name": "faq",
        "confidence": pytest.approx(pooled, abs=1e-3),
        "full_retrieval_intent_name": "faq/pets",
    }
    assert [guess["name"] for guess in answer["intent_ranking"] if "faq" in guess["name"]] == ["faq"]
    selector = answer["response_selector"]
    assert selector["all_retrieval_intents"] == ["faq"]
    assert selector["faq"] == selector["default"]
    assert selector["faq"]["response"]["utter_action"] == "utter_faq/pets"
    assert [guess["intent_response_key"] for guess in selector["faq"]["ranking"]] == FAQ
    assert selector["faq"]["response"]["responses"] == [{"text": "Pets travel free."}]


def test_an_entity_has_its_synonym_and_its_role(server):
    (entity,) = server.rasa("a ferry to SH")["entities"]
    assert [entity[key] for key in ("entity", "role", "value", "start")] == ["port", "to", "Storholm", 11]
    assert entity["processors"] == ["EntitySynonymMapper"]
    assert 0 < entity["confidence_role"] <= 1


@pytest.mark.parametrize(
    ("text", "name", "confidence", "entities"),
    [
        (" /restart ", "restart", 1.0, []),
        ('/buy @0.8{"n": 2, "at": ["a", null]} more', "buy", 0.8, [("n", 2), ("at", "a"), ("at", None)]),
        ("/buy@7", "buy", 1.0, []),
        ("/buy@1.2.3", "buy", 0.0, []),
        ("/buy{n: 2}", "buy", 1.0, []),
        ('/buy{"n": 1e999}', "buy", 1.0, []),
        pytest.param('/buy{"n": ' + "[" * 600 + "]" * 600 + "}", "buy", 1.0, [], id="deep"),
    ],
)
def test_payloads_are_decoded_for_any_intent(server, text, name, confidence, entities):
    intent = {"name": name, "confidence": confidence}
    place = {"start": text.find("{"), "end": text.rfind("}") + 1, "extractor": "RegexMessageHandler"}
    assert server.rasa(text) == {
        "text": text.strip(),
        "intent": intent,
        "intent_ranking": [intent],
        "entities": [{"entity": entity, "value": value, **place} for entity, value in entities],
    }


def test_a_long_message_is_answered_and_said_to_be_cut(server):
    answer = server.rasa("please cancel my booking " * 2000)
    assert "cut" in answer["warnings"][0]
    assert "warnings" not in server.rasa("please cancel my booking")


def test_health_version_and_status(server):
    assert server.get("/").text == "Hello from Rasa: 3.6.21"
    assert server.get("/version").json() == {"version": "3.6.21", "minimum_compatible_version": "3.6.21"}
    status = {"model_file": "mybot", "model_id": "2", "num_active_training_jobs": 0}
    assert server.get("/status").json() == status


@pytest.mark.parametrize("body", [b"", b"{", b"[]", b"{}", b'{"text": 7}', b"\xff", b"[" * 5000], ids=len)
def test_a_bad_body_gets_rasas_error(server, body):
    response = server.post("/model/parse", content=body)
    error = response.json()
    assert (response.status_code, error["code"], error["reason"]) == (400, 400, "BadRequest")
    assert error.keys() == {"version", "status", "message", "reason", "details", "help", "code"}


INTERVAL = {"type": "interval", "from": {"value": "2030-01-04T18:00"}, "to": {"value": "2030-01-05T00:00"}}
MATCHES = [
    {"body": "2", "start": 0, "end": 1, "dim": "number", "value": {"type": "value", "value": 2}},
    {"body": "tonight", "start": 20, "end": 27, "dim": "time", "value": INTERVAL},
    {"body": "2", "start": 0, "end": 1, "dim": "volume", "value": {"type": "value", "value": 2}},
]


class StandInDuckling(BaseHTTPRequestHandler):
    def do_POST(self):
        form = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self.server.asked.append((self.path, dict(parse_qsl(form))))
        if self.server.reply is None:
            self.rfile.read()  # Until the caller gives up.
            return
        status, body = self.server.reply
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


def test_ducklings_entities_join_ours_and_parses_outlive_it(bot):
    text, working = "2 flights to Lisbon tonight & more", (200, json.dumps(MATCHES))
    duckling = ThreadingHTTPServer(("127.0.0.1", 0), StandInDuckling)
    duckling.asked, duckling.reply = [], working
    threading.Thread(target=duckling.serve_forever, daemon=True).start()
    options = ["--duckling", f"http://127.0.0.1:{duckling.server_port}/", "--duckling-timezone", "UTC"]
    options += ["--duckling-dimension", "number", "--duckling-dimension", "time"]
    with duckling, serving(bot.path, *options) as server:
        *ours, number, time = until(lambda: (e := server.rasa(text)["entities"])[-1].get("text") and e)
        assert "Lisbon" in [entity["value"] for entity in ours]
        assert (number["entity"], number["value"], number["start"]) == ("number", 2, 0)
        assert time == {
            "entity": "time",
            "start": 20,
            "end": 27,
            "text": "tonight",
            "value": {"from": "2030-01-04T18:00", "to": "2030-01-05T00:00"},
            "confidence": 1.0,
            "additional_info": INTERVAL,
            "extractor": "DucklingEntityExtractor",
        }
        path, form = duckling.asked[0]
        assert (path, form["text"], form["tz"], form["dims"]) == ("/parse", text, "UTC", '["number", "time"]')
        assert server.rasa("/buy")["entities"] == []

        for duckling.reply in (None, (500, text), (200, '[{"dim": 1}]')):
            assert server.rasa(text)["entities"] == ours
        duckling.reply = working
        until(lambda: server.rasa(text)["entities"] == [*ours, number, time])
        duckling.shutdown()
        duckling.server_close()
        assert server.rasa(text)["entities"] == ours
        assert "Duckling failed" in server.log
        assert "Lisbon" not in server.log
