"""The console, in Chromium, against a real server."""

import json
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from everlearn import Bot, Example, Slot, demo
from tests.serving import PATIENCE, copied, serving

MARKUP = '<img src=x onerror="alert(1)">'
JOKES = ["tell me a joke", "do you know any funny jokes"]
VIEWS = ("Teach", "Inbox", "Skills", "History", "Chat")


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    expect.set_options(timeout=1000 * PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def travel(tmp_path_factory):
    bot = Bot(tmp_path_factory.mktemp("console") / "mybot")
    bot.learn(demo.FOLDER / "travel.jsonl")
    return bot.path


@pytest.fixture
def server(travel, tmp_path):
    with serving(copied(travel, tmp_path), "--inbox", "20") as server:
        yield server


@pytest.fixture
def page(browser):
    """Fails the test on a script's error, a breach of the page's policy, or a fetch from elsewhere."""
    page, faults = browser.new_page(), []
    page.set_default_timeout(1000 * PATIENCE)
    page.on("pageerror", faults.append)
    page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
    page.on("request", lambda request: "http://127.0.0.1:" in request.url or faults.append(request.url))
    yield page
    page.context.close()
    assert faults == []


def button(scope, name):
    return scope.get_by_role("button", name=name)


def visit(page, view):
    page.get_by_role("navigation").get_by_role("link", name=view).click()
    expect(page.locator(f"#{view.lower()}")).to_be_visible()


def try_out(page, text):
    with page.expect_response(lambda response: response.url.endswith("api/parse")):
        page.get_by_label("Utterance", exact=True).fill(text)
    expect(page.locator("#marked")).to_have_text(text)


def downloaded(page):
    with page.expect_download() as download:
        button(page, "Download").press("Enter")
    return [json.loads(line) for line in download.value.path().read_text().splitlines()]


def drop(page, name, content):
    script = "([n, c]) => { const data = new DataTransfer(); data.items.add(new File([c], n)); return data }"
    page.dispatch_event("main", "drop", {"dataTransfer": page.evaluate_handle(script, [name, content])})


def test_an_utterance_is_parsed_corrected_with_the_mouse_and_taught(server, page):
    page.goto(server.url)
    expect(page.locator("#version")).to_have_text("version 1")
    text = "🎉🎉 Ryanair flight to Lisbon"
    try_out(page, text)
    (parse,) = server.ask("/api/parse-many", texts=[text], live=False)["parses"]
    expect(page.locator("#verdict")).to_contain_text(parse["intent"])
    expect(page.get_by_label("Ranking").locator(".name")).to_have_text(
        [g["intent"] for g in parse["ranking"]]
    )
    expect(page.locator("#marked mark[data-name=city]").last).to_have_text("Lisbon")

    word = page.locator("#marked").evaluate("""element => {
        const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT), range = new Range();
        while (!walker.nextNode().data.includes("Ryanair"));
        const start = walker.currentNode.data.indexOf("Ryanair");
        range.setStart(walker.currentNode, start);
        range.setEnd(walker.currentNode, start + 7);
        return range.getBoundingClientRect().toJSON();
    }""")
    page.mouse.dblclick(word["x"] + word["width"] / 2, word["y"] + word["height"] / 2)
    expect(page.locator("#selected")).to_contain_text("Ryanair")
    page.get_by_placeholder("Slot name").fill("airline")
    button(page, "Mark slot").click()
    button(page.get_by_label("Ranking"), "flight_status").click()
    button(page, "Add to lesson").click()

    page.reload()
    slots = [{"name": "airline", "start": 3, "end": 10}, {"name": "city", "start": 21, "end": 27}]
    expect(button(page, "Download")).to_be_enabled()
    assert downloaded(page) == [{"text": text, "intent": "flight_status", "slots": slots}]
    button(page, "Teach 1 correction").click()
    expect(page.get_by_label("Report").get_by_role("progressbar")).to_be_visible()
    expect(page.get_by_label("Report")).to_contain_text("Learned version 2")
    expect(page.get_by_label("Corrections")).to_be_empty()
    assert server.rasa(text)["intent"]["name"] == "flight_status"
    assert Bot(server.bot).skills()[0].slots[-1] == "airline"

    visit(page, "History")
    button(page, "Make current: version 1").click()
    expect(page.locator("#version")).to_have_text("version 1")
    expect(button(page, "Make current: version 2")).to_be_visible()
    assert Bot(server.bot).version == 1


def test_an_empty_bot_is_signed_in_to_and_taught_by_keyboard_alone(page, tmp_path):
    def tab_to(target):
        for _ in range(30):
            page.keyboard.press("Tab")
            if target.evaluate("element => element === document.activeElement"):
                return
        pytest.fail(f"Tab never reaches {target}.")

    with serving(tmp_path / "new", "--create", "--token", "sesame") as server:
        page.goto(server.url)
        for token, hint in [("wrong", "until you close this tab"), ("sesame", "That token is wrong")]:
            expect(page.get_by_role("dialog")).to_contain_text(hint)
            page.keyboard.type(f"{token}\n")
        expect(page.locator("#version")).to_have_text("empty")

        tab_to(page.get_by_label("Utterance", exact=True))
        page.keyboard.type("order 🍕 a pizza\n")
        expect(page.locator("#marked")).to_have_text("order 🍕 a pizza")
        for _ in " pizza":
            page.keyboard.press("Shift+ArrowLeft")
        expect(page.locator("#selected")).to_have_text("for “pizza”")
        tab_to(page.get_by_placeholder("Slot name"))
        page.keyboard.type("dish\n")
        tab_to(page.locator("#intent"))
        page.keyboard.type("order\n")
        tab_to(page.get_by_label("Skill for new intents"))
        page.keyboard.type("food\n")
        expect(page.locator("#version")).to_have_text("version 1")

        (slot,) = Bot(server.bot).parse("order 🍕 a pizza").slots
        assert (slot.name, slot.value) == ("dish", "pizza")
        tab_to(page.get_by_role("link", name="Skills"))
        page.keyboard.press("Enter")
        expect(page.locator("#skill-list")).to_contain_text("food1 intentorder1 slotdish")


def test_a_dropped_file_is_taught_or_its_mistake_shown(server, page):
    page.goto(server.url)
    expect(page.locator("#version")).to_have_text("version 1")
    drop(page, "home.jsonl", '{"text": "lights on", "intent": "lights"}\n{"text"')
    button(page, "Teach the file").click()
    expect(page.get_by_label("Report")).to_contain_text("home.jsonl, line 2")

    page.get_by_label("Choose a file").set_input_files(demo.FOLDER / "home.jsonl")
    page.get_by_label("Skill for new intents").fill("house")
    button(page, "Teach the file").click()
    expect(page.get_by_label("Report")).to_contain_text("60 rows")
    expect(page.get_by_label("Report")).to_contain_text("Old intents")
    visit(page, "Skills")
    page.get_by_label("Filter names").fill("LOCK")
    expect(page.locator("#skill-list").locator("h2, li")).to_have_text(["house", "lock_doors"])


def test_the_inbox_is_labelled_dismissed_and_taught(server, page):
    for text in [*JOKES, *JOKES, "tell me a funny story", "xqzv plkw", "who painted the Mona Lisa"]:
        server.rasa(text)
    page.goto(f"{server.url}/#inbox")
    jokes, noise, art = (page.locator("#groups form", has_text=word) for word in ("joke", "xqzv", "Mona"))
    jokes.get_by_label("tell me a funny story").uncheck()
    jokes.get_by_label("Intent").fill("joke")
    button(noise, "Dismiss").click()
    expect(noise).to_be_hidden()
    button(art, "Out of scope").click()
    button(jokes, "Label").click()
    assert downloaded(page) == [
        *({"text": text, "intent": "joke"} for text in JOKES),
        {"text": "who painted the Mona Lisa", "out_of_scope": True},
    ]

    page.get_by_label("Skill for new intents").fill("fun")
    button(page, "Teach 3 corrections").click()
    expect(page.get_by_label("Report")).to_contain_text("Learned version 2")
    assert server.ask("/api/parse", text=JOKES[0])["skill"] == "fun"
    assert server.status()["inbox"]["texts"] <= 1


def test_markup_stays_text_and_every_view_fits_a_narrow_window(server, page):
    texts = [f"{MARKUP} {words}" for words in ("open it", "open this", "open that", "open now", "open up")]
    rows = [Example(text, MARKUP, [Slot(MARKUP, 0, len(MARKUP))]) for text in texts]
    rows += [Example(f"{text}!", "x" * 90) for text in texts]
    bot = Bot(server.bot)
    bot.learn(rows, skill=MARKUP)
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(server.url)
    expect(page.locator("#version")).to_have_text("version 2")
    server.rasa("<b>who</b> painted the Mona Lisa")
    try_out(page, texts[0])
    button(page, "Add to lesson").click()
    try_out(page, texts[1])
    expect(page.locator("#marked mark")).to_have_attribute("data-name", MARKUP)

    shown = {
        "Teach": [("#verdict", MARKUP), ("#ranking", MARKUP), ("#marks", MARKUP), ("#corrections", MARKUP)],
        "Inbox": [("#groups", "<b>who</b>")],
        "Skills": [("#skill-list", MARKUP), ("#collisions", MARKUP)],
        "History": [("#versions", MARKUP)],
        "Chat": [("#chat", "knows no dialogues")],
    }
    for view in VIEWS:
        visit(page, view)
        for place, text in shown[view]:
            expect(page.locator(place)).to_contain_text(text)
        assert page.locator("main img, #groups b").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 360, view


def test_a_dialogue_is_held_over_a_table(server, page):
    Bot(server.bot).learn(demo.FOLDER / "dining.jsonl")
    page.goto(f"{server.url}/#chat")
    expect(page.get_by_label("Message")).to_be_visible()
    table = (demo.FOLDER / "dining.csv").read_text()
    drop(page, "dining.csv", table)
    expect(page.locator("#table tbody tr")).to_have_count(len(table.splitlines()) - 1)

    kb = server.post("/api/table?name=dining.csv", content=table).json()["kb"]
    turns = []
    for user in (f"I want to eat in the {kb[0]['area']}", "what is their phone number?", MARKUP):
        page.get_by_label("Message").fill(user)
        page.keyboard.press("Enter")
        reply = Bot(server.bot).reply({"kb": kb, "turns": [*turns, {"user": user}]}).reply
        turns.append({"user": user, "system": reply})
        expect(page.get_by_role("log").locator("p")).to_have_text(
            [t for turn in turns for t in turn.values()]
        )
    assert any(row["phone"] in turns[1]["system"] for row in kb)
    button(page, "Start again").click()
    expect(page.get_by_role("log")).to_be_empty()


def test_the_routes_are_listed_and_a_stopped_server_is_noticed(server, page):
    page.goto(f"{server.url}/docs")
    expect(page.locator("summary > .name")).to_have_count(len(server.get("/openapi.json").json()["paths"]))
    page.get_by_text("/api/parse-many").click()
    expect(page.locator("details[open]")).to_contain_text('"texts"')

    page.get_by_role("link", name="Console").click()
    expect(page.locator("#version")).to_have_text("version 1")
    server.process.terminate()
    expect(page.get_by_role("status")).to_contain_text("does not answer")
