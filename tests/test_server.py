"""everlearn's own routes, the guards, and following a bot as it changes."""

import json
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from everlearn import Bot, Example, demo
from tests.serving import copied, serving, until
from tests.toys import contents

FLIGHT, CARD = "get me a flight to Lisbon on Friday", "I think someone stole my card"
WEATHER = ["will it rain tomorrow", "is it going to rain this weekend", "will it be sunny tomorrow"]
JOKES = ["tell me a joke", "do you know any funny jokes"]
TOKEN = "s3cret-t0ken"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Version 1 knows travel, and version 2 banking too."""
    bot = Bot(tmp_path_factory.mktemp("served") / "mybot")
    for skill in ("travel", "banking"):
        bot.learn(demo.FOLDER / f"{skill}.jsonl")
    return bot


@pytest.fixture(scope="module")
def server(original):
    """For tests that leave the bot as it is."""
    with serving(original.path) as server:
        yield server


@pytest.fixture
def own(original, tmp_path):
    with serving(copied(original.path, tmp_path), "--inbox", "6") as server:
        yield server


def metrics(server):
    families = text_string_to_metric_families(server.get("/metrics").text)
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


def children(server):
    return psutil.Process(server.process.pid).children(recursive=True)


@contextmanager
def traffic(server):
    """Clients that each check that every answer is their own."""
    over = threading.Event()

    def ask(city):
        while not over.is_set():
            answer = server.rasa(f"book a flight to {city}")
            assert (answer["intent"]["name"], answer["entities"][0]["value"]) == ("book_flight", city)
            over.wait(0.01)

    with ThreadPoolExecutor(6) as pool:
        clients = [pool.submit(ask, city) for city in ("Paris", "Tokyo", "Rome") * 2]
        try:
            yield
        finally:
            over.set()
        for client in clients:
            client.result()


def test_parses_are_those_of_the_bot(server, original):
    texts = [FLIGHT, "", CARD, "/restart", *(f"send {n} dollars to Sam" for n in range(40))]
    assert server.ask("/api/parse-many", texts=texts)["parses"] == [
        parse.to_json() for parse in original.parse_many(texts)
    ]
    assert (
        server.ask("/api/parse", text=CARD, skill="travel") == original.parse(CARD, skill="travel").to_json()
    )


def test_skills_and_history_are_those_of_the_commands(server, cli):
    assert server.get("/api/skills").json()["skills"] == cli("skills", server.bot, "--json").rows
    versions = server.get("/api/history").json()["versions"]
    assert [row.pop("summary") for row in versions] == [
        f"learn {s} (60 examples)" for s in ("travel", "banking")
    ]
    assert versions == cli("history", server.bot, "--json").rows


@pytest.mark.parametrize(
    ("route", "body", "status", "message"),
    [
        ("/api/parse", {"text": 7}, 400, "text: Input should be a valid string"),
        ("/api/parse", [], 400, "must be a JSON object"),
        ("/api/parse", {"text": "hi", "skill": "nope"}, 400, "Choose from: travel, banking"),
        ("/api/parse-many", {"texts": ["hi"] * 1001}, 400, "at most 1000"),
        ("/api/reply", {"turns": []}, 400, "has no turn"),
        ("/api/reply", {"turns": [{"user": "hi"}]}, 409, "knows no dialogues"),
        ("/api/learn", {"examples": [{"text": "hi"}]}, 400, "line 1: The example teaches nothing"),
        ("/api/learn", {"examples": ["travel.jsonl"]}, 400, "valid dictionary"),
        ("/api/learn", {"examples": [{"text": "hi", "intent": "a"}], "model": "gpt2"}, 400, "model: Extra"),
        (
            "/api/learn",
            {"examples": [{"text": "hi", "intent": "a"}], "default_skill": "../a"},
            400,
            "no slash",
        ),
        ("/api/learn-file?name=../a.jsonl", {"text": "hi", "intent": "a"}, 400, "no slash"),
        ("/api/table?name=..", {}, 400, "no slash"),
        ("/api/rollback", {"version": 9}, 400, "Unknown version 9"),
        ("/api/forget", {}, 400, "Say what to forget"),
        ("/api/forget", {"intent": "nope"}, 400, "Unknown intent 'nope'"),
        ("/api/sample", {"skill": "travel"}, 400, "does not write examples"),
        ("/api/evaluate?name=a.jsonl", {"text": "hi"}, 400, "a.jsonl, line 1: The example teaches nothing"),
        ("/api/convert?name=a.jsonl&to=xml", {}, 400, "to: Input should be"),
        ("/api/nothing", {}, 404, "Not Found"),
    ],
)
def test_a_mistake_is_explained_and_changes_nothing(server, route, body, status, message):
    before = contents(server.bot)
    response = server.post(route, json=body)
    assert response.status_code == status
    assert message in response.json()["message"]
    assert contents(server.bot) == before


def test_a_table_is_read_with_its_warnings(server):
    answer = server.post(
        "/api/table?name=menu.csv", content="Our menu\n\ndish,code\nsoup,007\npie,NA\n"
    ).json()
    assert answer["kb"] == [{"dish": "soup", "code": "007"}, {"dish": "pie", "code": "NA"}]
    assert answer["warnings"][0].startswith("menu.csv")


def test_a_file_is_scored_and_converted_as_by_the_commands(server, cli):
    path = demo.FOLDER / "travel.test.jsonl"
    scores = server.post(f"/api/evaluate?name={path.name}", content=path.read_bytes()).json()
    assert [scores] == cli("evaluate", server.bot, path, "--json").rows
    converted = server.post(f"/api/convert?name={path.name}&to=csv", content=path.read_bytes()).json()
    assert converted == {"text": cli("convert", path, "--to", "csv").out, "dropped": []}


def test_what_is_forgotten_is_gone_when_the_reply_comes(own):
    assert own.ask("/api/forget", intent="book_flight")["version"] == 3
    assert "book_flight" not in [guess["intent"] for guess in own.ask("/api/parse", text=FLIGHT)["ranking"]]


def test_samples_are_those_of_the_bot(two_skills):
    with serving(two_skills.path) as server:
        written = server.ask("/api/sample", skill="cards", n=3, seed=1)["examples"]
    assert written == [example.to_json() for example in two_skills.sample("cards", 3, seed=1)]


def test_every_route_is_documented(server):
    paths = server.get("/openapi.json").json()["paths"]
    own = {
        f"/api/{name}" for name in ("parse", "parse-many", "reply", "skills", "history", "learn", "rollback")
    }
    assert paths.keys() >= own | {"/model/parse", "/metrics"}
    assert all(operation["description"] for path in paths.values() for operation in path.values())


def test_metrics_count_by_route_and_hold_no_text(server):
    before = metrics(server)
    for text in (FLIGHT, FLIGHT, WEATHER[0]):
        server.rasa(text)
    server.ask("/api/parse", text=FLIGHT, live=False)
    server.get("/Lisbon")
    grown = {key: value - before.get(key, 0) for key, value in metrics(server).items()}

    assert grown["everlearn_request_seconds_count", "/model/parse", "200"] == 3
    assert grown["everlearn_request_seconds_count", "/api/parse", "200"] == 1
    assert (grown["everlearn_utterances_total", "sure"], grown["everlearn_utterances_total", "refused"]) == (
        2,
        1,
    )
    assert before["everlearn_version",] == 2
    assert "Lisbon" not in server.get("/metrics").text


def test_the_inbox_is_off_by_default(server):
    server.rasa(WEATHER[0])
    assert server.get("/api/inbox").json() == {"groups": []}


def test_serving_imports_no_pytorch(server):
    server.rasa(FLIGHT)
    processes = [psutil.Process(server.process.pid), *children(server)]
    mapped = " ".join(part.path for process in processes for part in process.memory_maps())
    assert "onnxruntime" in mapped
    assert "torch" not in mapped


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "other.example", "Origin": "http://other.example", "Sec-Fetch-Site": "same-origin"},
    ],
)
def test_another_site_cannot_change_the_bot(server, headers):
    row = {"text": "hi", "intent": "greet"}
    for route, body in [("rollback", {}), ("learn", {"examples": [row]}), ("learn-file?name=a.jsonl", row)]:
        assert server.post(f"/api/{route}", json=body, headers=headers).status_code == 403
    assert Bot(server.bot).version == 2


def test_only_the_servers_own_pages_may_read_it(server):
    assert server.post("/api/parse", json={"text": "hi"}, headers={"Origin": server.url}).status_code == 200
    for host, status in [("localhost:5005", 200), ("[::1]:5005", 200), ("127.0.0.1.other.example", 403)]:
        assert server.get("/api/skills", headers={"Host": host}).status_code == status
    console = server.get("/", headers={"Accept": "text/html"})
    assert "frame-ancestors 'none'" in console.headers["Content-Security-Policy"]
    assert server.get("/console/..%2Fapp.py").status_code == 404


@pytest.mark.parametrize("route", ["/model/parse", "/api/parse"])
@pytest.mark.parametrize("streamed", [False, True])
def test_a_body_past_the_limit_is_refused(server, route, streamed):
    def post(size):
        body = b'{"text": "hi"}'.ljust(size)
        headers = {"Content-Type": "application/json"}
        return server.post(route, content=iter([body]) if streamed else body, headers=headers)

    refusal = post(2**20 + 1)
    assert (refusal.status_code, post(2**20).status_code) == (413, 200)
    assert "1 MiB" in refusal.json()["message"]


def test_a_token_guards_everything_about_the_bot_and_stays_out_of_the_log(original, tmp_path):
    secret, bearer = "my password is hunter2", {"Authorization": f"Bearer {TOKEN}"}
    with serving(copied(original.path, tmp_path), "--token", TOKEN) as server:
        paths = server.get("/openapi.json").json()["paths"]
        statuses = {
            path: server.request(method, path, json={"text": secret}).status_code
            for path, operations in paths.items()
            for method in operations
        }
        assert statuses == dict.fromkeys(paths, 401) | {"/": 200, "/version": 200}
        for wrong in (None, "", 7, "é", TOKEN[:-1]):
            refusal = server.post("/model/parse", json={"text": secret, "token": wrong})
            assert refusal.json()["reason"] == "NotAuthenticated"

        assert server.ask("/model/parse", text=secret, token=TOKEN)["text"] == secret
        assert server.ask(f"/model/parse?token={TOKEN}", text=secret * 200, token=None)["warnings"]
        assert server.get("/status", headers=bearer | {"Host": "bots.example"}).status_code == 200
        clash = [{"text": secret, "intent": intent} for intent in ("lost_card", "reset_pin")]
        assert secret in server.ask(f"/api/learn?token={TOKEN}", examples=clash)["warnings"][0]
        assert server.log == f"Serving {server.bot} at {server.url}\n"


def test_what_cannot_be_served_is_refused_at_the_start(cli, server, tmp_path):
    for arguments, cure in [
        ((server.bot, "--host", "0.0.0.0"), "Give --token"),
        ((server.bot, "--host", "0.0.0.0", "--token", ""), "The token must be"),
        ((server.bot, "--port", server.base_url.port), "Choose another --host or --port"),
        ((server.bot, "--duckling", "localhost:8000"), "needs a URL"),
        ((tmp_path / "missing", "--port", 0), "There is no bot at"),
    ]:
        outcome = cli("serve", *arguments)
        assert outcome.status == 1
        assert cure in outcome.err


def test_the_command_needs_the_extra_only_to_serve(original):
    script = "import sys; sys.modules['fastapi'] = None; from everlearn.cli import main; main()"
    command = [sys.executable, "-c", script]
    assert "serve" in subprocess.check_output([*command, "--help"], text=True)
    refusal = subprocess.run([*command, "serve", original.path], capture_output=True, text=True)
    assert '-m pip install "everlearn[server]"' in refusal.stderr


def test_an_empty_bot_is_taught_and_rolled_back_over_http(tmp_path):
    with serving(tmp_path / "new", "--create") as server, ThreadPoolExecutor() as pool:
        assert server.post("/model/parse", json={"text": "hi"}).json()["reason"] == "Conflict"
        assert server.get("/status").status_code == 409
        broken = server.post("/api/learn-file?name=travel.jsonl", content=b'{"text": "hi"}')
        assert broken.json()["message"].startswith("travel.jsonl, line 1")
        assert server.status()["lesson"]["state"] == "failed"

        lesson = (demo.FOLDER / "travel.jsonl").read_bytes()
        learning = pool.submit(server.post, "/api/learn-file?name=travel.jsonl", content=lesson)
        until(lambda: server.status()["lesson"]["state"] == "running")
        assert server.post("/api/rollback", json={}).status_code == 409
        until(lambda: server.status()["lesson"].get("total") or learning.done())
        assert server.status()["lesson"]["state"] == "running"
        assert learning.result().json()["skills"] == {"travel": 60}
        assert server.rasa(FLIGHT)["intent"]["name"] == "book_flight"
        assert server.rasa(FLIGHT)["response_selector"]["default"]["response"]["utter_action"] == "utter_None"

        rows = [{"text": text, "intent": "weather"} for text in WEATHER]
        rows.append({"text": "a bed in Oslo", "intent": "book_hotel"})
        learning = pool.submit(server.ask, "/api/learn", examples=rows, default_skill="sky")
        until(lambda: server.get("/status").json()["num_active_training_jobs"])
        assert learning.result()["skills"] == {"sky": 3, "travel": 1}
        assert server.rasa(WEATHER[0])["intent"]["name"] == "weather"
        assert server.ask("/api/rollback") == {"version": 1}
        assert server.rasa(WEATHER[0])["intent"]["name"] == "nlu_fallback"


def test_the_inbox_is_bounded_grouped_and_emptied_by_teaching(own):
    def groups():
        return [
            [(row["text"], row["count"]) for row in group] for group in own.get("/api/inbox").json()["groups"]
        ]

    for text in ["who painted the Mona Lisa", "xqzv", JOKES[0], *WEATHER, JOKES[1], WEATHER[1].upper()]:
        own.rasa(text)
    for text in (FLIGHT, "/restart", " ", "xqzv " * 200):
        own.rasa(text)
    own.ask("/api/parse", text="plkw", live=False)
    weather, jokes, noise = groups()
    assert weather[0] == (WEATHER[1], 2)
    assert [{text for text, _ in group} for group in (weather, jokes, noise)] == [
        {*WEATHER},
        {*JOKES},
        {"xqzv"},
    ]

    own.ask("/api/learn", examples=[{"text": text, "out_of_scope": True} for text in JOKES])
    assert own.ask("/api/inbox/dismiss", texts=["xqzv"]) == {"texts": 3}
    Bot(own.bot).learn([Example(text, "weather") for text in WEATHER])
    until(lambda: own.status()["version"] == 4)
    assert groups() == []


def test_versions_are_followed_under_traffic_with_no_failure_and_nothing_left_over(own):
    bot = Bot(own.bot)
    with traffic(own):
        until(lambda: metrics(own)["everlearn_workers",] == 2)
        first = children(own)
        for version, intent in [(1, "nlu_fallback"), (2, "lost_card")] * 2:
            bot.rollback(version)
            until(lambda version=version: own.status()["version"] == version)
            assert own.rasa(CARD)["intent"]["name"] == intent
        until(lambda: not any(child.is_running() for child in first) and len(children(own)) <= 2)
    last = children(own)
    own.process.terminate()
    own.process.wait()
    until(lambda: not any(child.is_running() for child in last))
    assert own.log.count("\n") == 1


def test_a_bad_version_leaves_the_old_one_serving(own, tmp_path):
    newer = Bot(shutil.copytree(own.bot, tmp_path / "newer"))
    newer.rename("lost_card", "stolen")
    for path in (newer.path / "objects").iterdir():
        if not (own.bot / "objects" / path.name).exists():
            (own.bot / "objects" / path.name).write_bytes(b"damaged")
    with traffic(own):
        for name in ("versions/3.json", "bot.json"):
            shutil.copy(newer.path / name, own.bot / name)
        assert "damaged" in until(lambda: own.status()["problem"])
        assert (own.status()["version"], metrics(own)["everlearn_stale",]) == (2, 1)
        assert own.rasa(CARD)["intent"]["name"] == "lost_card"
        assert "Version 2 goes on serving" in own.log

        own.ask("/api/rollback", version=1)
        assert (own.status()["version"], own.status()["problem"]) == (1, None)


def test_a_bot_deployed_over_another_is_followed_though_its_number_is_the_same(own, tmp_path):
    other = Bot(tmp_path / "other")
    other.learn(demo.FOLDER / "home.jsonl")
    other.rename("home", "house")
    shutil.rmtree(own.bot)
    until(lambda: own.status()["problem"])
    assert own.rasa(CARD)["intent"]["name"] == "lost_card"
    other.path.rename(own.bot)
    until(lambda: own.get("/api/skills").json()["skills"][0]["skill"] == "house")


def test_killed_workers_are_replaced_and_fail_no_request(own):
    with traffic(own):
        until(lambda: len(children(own)) == 2)
        for child in children(own)[1:]:
            child.kill()
        until(lambda: not child.is_running() and len(children(own)) == 2)
    for child in children(own):
        with suppress(psutil.NoSuchProcess):
            child.kill()
    assert own.rasa(CARD)["intent"]["name"] == "lost_card"


def test_collisions_are_found_in_the_bot_as_it_stands(own):
    assert own.get("/api/collisions").json() == {"collisions": []}
    rows = map(json.loads, (demo.FOLDER / "banking.jsonl").read_text().splitlines())
    twins = [
        {"text": f"{row['text']} now", "intent": "missing"} for row in rows if row["intent"] == "lost_card"
    ]
    own.ask("/api/learn", examples=twins, skill="cards")
    (pair,) = own.get("/api/collisions").json()["collisions"]
    assert {pair["intent"], pair["other_intent"]} == {"missing", "lost_card"}


def test_a_bot_of_another_method_is_served_too(two_skills):
    with serving(two_skills.path) as server:
        assert server.rasa("fly to Rome")["intent"]["name"] == "BookFlight"
        assert server.get("/api/collisions").json() == {"collisions": None}
