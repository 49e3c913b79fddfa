"""Every feature, through Python, the command line and HTTP, on a small input and a large one.

Python times a bot that is open and has answered once, the command a whole process, and HTTP a round trip
to a running server. A figure is the median of up to five tries, and of fewer for slow work.
"""

import json
import random
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from urllib.request import Request, urlopen

import everlearn
from benchmarks.growth import in_groups
from benchmarks.measuring import EVERLEARN, parser_for, run, seconds_of, serving, show, write_rows
from benchmarks.scripted import DOMAINS
from everlearn import Bot, Dialogue, Example
from everlearn.benchmarks.corpora import INTENT_CORPORA, SLOT_CORPORA
from everlearn.benchmarks.files import CorpusFiles
from everlearn.benchmarks.streams import drawn

MOST_TRIES, SECONDS_FOR_TRIES = 5, 2


@dataclass(frozen=True)
class Job:
    feature: str
    input: str
    bot: Path
    python: Callable[[Bot], object]
    command: Sequence[object]
    request: tuple[str, object] | None
    """A route and its body. None stands for starting the server."""
    changes_bot: bool = False


class Jobs:
    def __init__(self, files: CorpusFiles, folder: Path) -> None:
        self.files, self.folder, self.draw = files, folder, random.Random(0)
        self.texts = [row.text for row in drawn(INTENT_CORPORA["TOP-S1"](files, "test"), 1000)]

    def _saved(self, rows: Sequence[Example | Dialogue], name: str) -> Path:
        return write_rows(self.folder / f"{name}-{len(rows)}.jsonl", rows)

    def _taught(self, name: str, *lessons: Sequence[Example | Dialogue], **options: object) -> Path:
        """It is kept in the folder, for another run."""
        if not (bot := Bot(self.folder / name)).path.exists():
            for number, lesson in enumerate(lessons, start=1):
                bot.learn(lesson, skill=f"skill-{number}", **options)
        return bot.path

    def _parse(self, feature: str, bot: Path, count: int) -> Job:
        texts, path = self.texts[:count], self.folder / f"texts-{count}.txt"
        path.write_text("\n".join(texts), "utf-8")
        request = ("parse", {"text": texts[0]}) if count == 1 else ("parse-many", {"texts": texts})
        command = ("parse", bot, "--file", path)
        return Job(feature, f"{count:,} text(s)", bot, lambda b: b.parse_many(texts), command, request)

    def _reply(self, feature: str, bot: Path, rows: int) -> Job:
        dialogue, _ = DOMAINS["dining"].dialogue(DOMAINS["dining"].table(rows, self.draw), self.draw)
        *_, question = dialogue.questions()
        command, row = ("reply", bot, self._saved([question], f"table-{rows}")), question.to_json()
        return Job(feature, f"A table of {rows:,} rows", bot, lambda b: b.reply(row), command, ("reply", row))

    def _on_file(self, feature: str, route: str, bot: Path, rows: Sequence[Example]) -> Job:
        path = self._saved(rows, feature)
        request, command = (f"{route}?name={path.name}", path.read_bytes()), (feature, bot, path)
        work = partial(getattr(Bot, feature), sources=path)
        return Job(feature, f"{len(rows):,} rows", bot, work, command, request, feature == "learn")

    def intents(self) -> Iterator[Job]:
        clinc, top = (INTENT_CORPORA[name](self.files, "train") for name in ("CLINC", "TOP-S1"))
        small = self._taught("small", *in_groups(clinc, 2)[:2])
        large = self._taught("large", *in_groups(drawn(clinc, 6000), 75))
        yield from (self._on_file("learn", "learn-file", large, drawn(top, count)) for count in (30, 3000))
        yield from (self._parse("parse", large, count) for count in (1, 1000))
        tests = INTENT_CORPORA["CLINC"](self.files, "test")
        yield from (self._on_file("evaluate", "evaluate", large, drawn(tests, n)) for n in (30, 1000))
        for count in (30, 10_000):
            path = self._saved(drawn(SLOT_CORPORA["SNIPS"](self.files, "train"), count), "convert")
            request = (f"convert?to=csv&name={path.name}", path.read_bytes())
            work, command = lambda _, p=path: everlearn.convert(p, "csv"), ("convert", path, "--to", "csv")
            yield Job("convert", f"{count:,} rows with slots", small, work, command, request)
        for bot, size in ((small, "4 intents"), (large, "150 intents")):
            yield Job("open", size, bot, lambda b: Bot.open(b.path).parse("hi"), ("parse", bot, "hi"), None)
            yield Job("rollback", size, bot, Bot.rollback, ("rollback", bot), ("rollback", {}), True)
            gone = {"skill": "skill-1"}
            command = ("forget", bot, "--skill", "skill-1")
            yield Job("forget", size, bot, partial(Bot.forget, **gone), command, ("forget", gone), True)

    def dialogues(self) -> Iterator[Job]:
        bot = self._taught("experts", DOMAINS["dining"].lesson(40))
        yield from (self._reply("reply", bot, rows) for rows in (8, 10_000))

    def pcll(self) -> Iterator[Job]:
        lesson = drawn(INTENT_CORPORA["SNIPS"](self.files, "train"), 320)
        bot = self._taught("pcll", lesson, method="pcll", model="distilgpt2", settings={"epochs": 2})
        yield from (self._parse("pcll: parse", bot, count) for count in (1, 100))
        for count in (1, 100):
            request = ("sample", {"skill": "skill-1", "n": count})
            work, command = partial(Bot.sample, skill="skill-1", count=count), ("sample", bot, "--skill")
            yield Job(
                "pcll: sample", f"{count} example(s)", bot, work, (*command, "skill-1", "-n", count), request
            )

    def tcdr(self) -> Iterator[Job]:
        bot = self._taught("tcdr", DOMAINS["dining"].lesson(40), method="tcdr")
        yield from (self._reply("tcdr: reply", bot, rows) for rows in (8, 10_000))


def post(port: int, route: str, body: object) -> None:
    content = body if isinstance(body, bytes) else json.dumps(body).encode()
    request = Request(f"http://127.0.0.1:{port}/api/{route}", content, {"Content-Type": "application/json"})
    with urlopen(request) as response:
        response.read()


def milliseconds(job: Job, work: Callable[[], object], undo: Callable[[], object]) -> float:
    tries: list[float] = []
    while len(tries) < MOST_TRIES and sum(tries) < SECONDS_FOR_TRIES:
        tries.append(seconds_of(work))
        if job.changes_bot:
            undo()
    return round(1000 * median(tries), 1)


def timed(job: Job) -> dict[str, float]:
    bot = Bot.open(job.bot)
    _ = bot.reply({"turns": [{"user": "hi"}]}) if bot.skills()[0].dialogue else bot.parse("hi")
    undo = partial(bot.rollback, version := bot.version)
    figures = {
        "python_ms": milliseconds(job, partial(job.python, bot), undo),
        "command_ms": milliseconds(job, partial(run, *EVERLEARN, *job.command), undo),
    }
    with serving(job.bot) as (_, port, seconds):
        if job.request is None:
            return figures | {"http_ms": round(1000 * seconds, 1)}
        undo = partial(post, port, "rollback", {"version": version})
        return figures | {"http_ms": milliseconds(job, partial(post, port, *job.request), undo)}


def main() -> None:
    groups = [name for name in vars(Jobs) if not name.startswith("_")]
    parser = parser_for(__doc__)
    parser.add_argument("--groups", nargs="+", choices=groups, default=groups)
    parser.add_argument("--feature", help="Time only this one.")
    parser.add_argument("--keep", type=Path, help="A folder that keeps the bots from one run to the next.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (folder := options.keep or Path(scratch)).mkdir(parents=True, exist_ok=True)
        jobs = Jobs(CorpusFiles(options.data_dir), folder)
        for job in (job for group in options.groups for job in getattr(jobs, group)()):
            if options.feature in (None, job.feature):
                show(feature=job.feature, input=job.input, **timed(job))
        if "intents" in options.groups and options.feature is None:
            for command in (["--help"], ["skills", folder / "large"], ["history", folder / "large"]):
                tries = [seconds_of(partial(run, *EVERLEARN, *command)) for _ in range(MOST_TRIES)]
                show(feature=command[0], input="150 intents", command_ms=round(1000 * median(tries), 1))


if __name__ == "__main__":
    main()
