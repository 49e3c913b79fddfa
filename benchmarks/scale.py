"""What 10,000 and 100,000 rows cost: reading each format, and a whole lesson by the default method.

Each figure comes from a fresh process. Rows are generated, all distinct, in 100 intents.
"""

import argparse
import random
import tempfile
import time
from pathlib import Path

import openpyxl
import psutil

from benchmarks.measuring import in_fresh_process, peak_mb, show
from everlearn import Bot, Example, Slot, convert
from everlearn.formats.gathering import gather
from everlearn.formats.markup import marked
from everlearn.understanding.feature_replay.features import background

SIZES = (10_000, 100_000)
INTENTS = 100


def generated(count: int) -> list[Example]:
    draw = random.Random(0)
    words = sorted({word for text in background("talk") for word in text.split() if word.isalpha()})
    topics = [draw.sample(words, 8) for _ in range(INTENTS)]
    rows = []
    for number in range(count):
        start = " ".join(draw.sample(topics[number % INTENTS], 4) + draw.sample(words, 3))
        text = f"{start} {number:06}"
        rows.append(Example(text, f"intent_{number % INTENTS}", [Slot("code", len(start) + 1, len(text))]))
    return rows


def write_files(folder: Path, rows: list[Example]) -> None:
    for name, to in (("slots.jsonl", "jsonl"), ("slots.csv", "csv"), ("slots.yml", "rasa")):
        (folder / name).write_text(convert(rows, to).text, encoding="utf-8")
    (folder / "intents.csv").write_text(convert((Example(r.text, r.intent) for r in rows), "csv").text)
    tagged = ("".join(f"{w} {'B-code' if w.isdigit() else 'O'}\n" for w in row.text.split()) for row in rows)
    (folder / "slots.conll").write_text("\n".join(tagged))
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for cells in [("text", "intent"), *((marked(row.text, row.slots), row.intent) for row in rows)]:
        sheet.append(cells)
    book.save(folder / "slots.xlsx")


def measured(work: str, path: Path) -> dict[str, float]:
    started = time.process_time()
    if work == "read":
        gather(path)
    else:
        Bot(path.with_suffix(".bot")).learn(path)
    return {
        "cpu_seconds": round(time.process_time() - started, 2),
        "peak_megabytes": peak_mb(psutil.Process()),
    }


def prepare(folder: Path, size: int) -> None:
    folder.mkdir()
    write_files(folder, generated(size))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--read-only", action="store_true", help="leave out the lessons, which take minutes")
    jobs = [("read", f"slots.{suffix}") for suffix in ("jsonl", "csv", "xlsx", "yml", "conll")]
    jobs += [] if parser.parse_args().read_only else [("learn", "intents.csv"), ("learn", "slots.csv")]
    with tempfile.TemporaryDirectory() as scratch:
        for size in SIZES:
            in_fresh_process(prepare, Path(scratch, str(size)), size)
        for work, name in jobs:
            costs = [in_fresh_process(measured, work, Path(scratch, str(size), name)) for size in SIZES]
            ratio = round(costs[1]["cpu_seconds"] / costs[0]["cpu_seconds"], 1)
            show(work=work, file=name, **dict(zip(map(str, SIZES), costs, strict=True)), ratio=ratio)


if __name__ == "__main__":
    main()
