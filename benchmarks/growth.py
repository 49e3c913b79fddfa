"""What a bot costs as it grows: many lessons, many intents, many corrections, and a million lines."""

import random
import subprocess
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from statistics import median

import psutil

from benchmarks.measuring import EVERLEARN, cost_of, peak_mb, run_studies, seconds_of, write_rows
from everlearn import Bot, Example
from everlearn.benchmarks.corpora import INTENT_CORPORA, Split, clinc_out_of_scope
from everlearn.benchmarks.files import CorpusFiles

BRANDS = ("Zenvo", "FlexiGo", "Qubix", "MyNorda")
MENTIONS = ("{brand}: {text}", "{text} on {brand}", "with {brand}, {text}", "{text} in the {brand} app")
ROWS_OF_A_BRANDED_INTENT = 20


def in_groups(rows: Sequence[Example], size: int) -> list[list[Example]]:
    intents = sorted({row.intent for row in rows})
    random.Random(1).shuffle(intents)
    groups = (intents[start : start + size] for start in range(0, len(intents), size))
    return [[row for row in rows if row.intent in group] for group in groups]


def branded(files: CorpusFiles, split: Split) -> tuple[dict[str, list[Example]], list[Example]]:
    """100 skills of 10 intents, and their rows of `split`. No corpus has so many intents, so 250 real ones
    are each asked of four made-up brands. A real row is used once, with its brand's name added."""
    draw = random.Random(0)

    def by_intent(part: Split) -> dict[str, list[Example]]:
        grouped: dict[str, list[Example]] = {}
        for corpus in ("CLINC", "BANKING", "HWU"):
            for row in INTENT_CORPORA[corpus](files, part):
                grouped.setdefault(f"{corpus}/{row.intent}", []).append(row)
        return {name: draw.sample(rows, len(rows)) for name, rows in grouped.items()}

    def of_brand(name: str, rows: Sequence[Example], brand: str) -> list[Example]:
        own = rows[BRANDS.index(brand) :: len(BRANDS)][:ROWS_OF_A_BRANDED_INTENT]
        return [
            Example(draw.choice(MENTIONS).format(brand=brand, text=r.text), f"{brand}/{name}") for r in own
        ]

    train, scored = by_intent("train"), by_intent(split)
    names = [name for name, rows in train.items() if len(rows) >= len(BRANDS) * ROWS_OF_A_BRANDED_INTENT][
        :250
    ]
    skills = [(brand, start) for brand in BRANDS for start in range(0, len(names), 10)]
    lessons = {
        f"{brand}-{start}": [row for name in names[start:][:10] for row in of_brand(name, train[name], brand)]
        for brand, start in draw.sample(skills, len(skills))
    }
    tests = [row for name in names for brand in BRANDS for row in of_brand(name, scored[name], brand)]
    return lessons, draw.sample(tests, len(tests))


def disk_mb(folder: Path) -> float:
    return round(sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6, 1)


class Studies:
    def __init__(self, files: CorpusFiles, split: Split, folder: Path) -> None:
        self.files, self.split, self.folder, self.bot = files, split, folder, folder / "bot"

    def _lesson(self, rows: Sequence[Example], skill: str | None = None) -> float:
        """Opening the bot counts, and starting Python does not."""
        return seconds_of(lambda: Bot(self.bot).learn(rows, skill=skill))

    def fifty_lessons(self) -> Iterator[dict]:
        """CLINC150, three intents at a time."""
        train, test = (INTENT_CORPORA["CLINC"](self.files, split) for split in ("train", self.split))
        seconds = [self._lesson(rows, f"skill-{n}") for n, rows in enumerate(in_groups(train, 3), start=1)]
        bot = Bot.open(self.bot)
        yield {
            "fifth_seconds": round(seconds[4], 2),
            "last_five_seconds": [round(taken, 2) for taken in seconds[-5:]],
            "accuracy": bot.evaluate(test).accuracy,
            "refused": bot.evaluate(clinc_out_of_scope(self.files, self.split)).refused,
            "disk_mb": disk_mb(self.bot),
        }

    def thousand_intents(self) -> Iterator[dict]:
        """100 lessons, and then 200 more that each correct one mistake."""
        lessons, rows = branded(self.files, self.split)
        tests, traffic, seconds = rows[:2000], rows[2000:], []
        for number, (skill, lesson) in enumerate(lessons.items(), start=1):
            seconds.append(self._lesson(lesson, skill))
            if number in (10, 50, 100):
                yield self._standing(tests, seconds[-5:])
        parses = Bot.open(self.bot).parse_stream(row.text for row in traffic)
        wrong = (row for row, parse in zip(traffic, parses, strict=True) if parse.intent != row.intent)
        fixes = list(islice(wrong, 200))
        seconds = [self._lesson([fix]) for fix in fixes]
        # A taught text is known by its hash. With a word added it is not, so this tests the learning.
        reworded = [replace(row, text=f"hi, {row.text}") for row in fixes]
        bot = Bot.open(self.bot)
        fixed = {"fixed": bot.evaluate(fixes).accuracy, "fixed_reworded": bot.evaluate(reworded).accuracy}
        yield {"corrections": len(fixes), **fixed, **self._standing(tests, seconds[-5:])}
        bot.purge()
        yield {"purged_disk_mb": disk_mb(self.bot)}

    def _standing(self, tests: Sequence[Example], seconds: Sequence[float]) -> dict:
        bot = Bot.open(self.bot)
        known = {intent for skill in bot.skills() for intent in skill.intents}
        tests = [row for row in tests if row.intent in known]
        fix = write_rows(self.folder / "fix.jsonl", [replace(tests[0], text="one more way to say it")])
        figures = {
            "intents": len(known),
            "versions": bot.version,
            "lesson_seconds": round(median(seconds), 2),
            "accuracy": bot.evaluate(tests).accuracy,
            "parse_ms": round(
                1000 * median(seconds_of(lambda r=r: bot.parse(r.text)) for r in tests[:200]), 1
            ),
            "disk_mb": disk_mb(self.bot),
            "cold_parse": cost_of(*EVERLEARN, "parse", self.bot, tests[0].text),
            "history": cost_of(*EVERLEARN, "history", self.bot),
            "correction": cost_of(*EVERLEARN, "learn", self.bot, fix),
        }
        Bot(self.bot).rollback()
        return figures

    def million_lines(self) -> Iterator[dict]:
        """One line in four has a word that no other has. The rest repeat, as in a log."""
        Bot(self.bot).learn(in_groups(INTENT_CORPORA["CLINC"](self.files, "train"), 3)[0])
        path, common = self.folder / "lines.txt", cycle(["yes", "no thanks", "hello", "help", "stop"])
        lines = (f"{next(common)}\n" if number % 4 else f"pay {number}\n" for number in range(1_000_000))
        path.write_text("".join(lines), "utf-8")
        started, command = time.perf_counter(), [*EVERLEARN, "parse", self.bot, "--file", path, "--json"]
        with psutil.Popen(command, stdout=subprocess.PIPE) as process:
            for count, _ in enumerate(process.stdout, start=1):
                if count in (10_000, 100_000, 999_000):  # At the very end, the process may be gone.
                    seconds = round(time.perf_counter() - started)
                    yield {"lines": count, "seconds": seconds, "peak_mb": peak_mb(process)}
        yield {"lines": count, "seconds": round(time.perf_counter() - started)}


if __name__ == "__main__":
    run_studies(Studies, __doc__)
