"""Three scripted skills in one bot: the share of replies that are exactly right, on rows never seen.

python -m benchmarks.own_dialogues METHOD DIALOGUES_OF_EACH_SKILL [SEED]
"""

import json
import random
import sys
import tempfile
import time
from statistics import fmean, median

from benchmarks.scripted import DOMAINS
from everlearn import Bot, Table


def trial(bot: Bot, rows: int, seed: int, *, reworded: bool) -> dict[str, object]:
    draw, is_right, seconds = random.Random(seed), {}, []
    for skill, domain in DOMAINS.items():
        table = domain.table(rows, draw)
        shared = Table(table)
        for _ in range(30):
            dialogue, right = domain.dialogue(table, draw, reworded=reworded)
            for question, replies in zip(dialogue.questions(), right, strict=True):
                # A large table is indexed once, as in a chat. A small one is given anew each time.
                asked = {"turns": question.turns, "kb": shared if rows > 100 else table}
                started = time.perf_counter()
                reply = bot.reply(asked).reply
                seconds.append(time.perf_counter() - started)
                is_right.setdefault(skill, []).append(reply in replies)
    shares = {skill: round(100 * fmean(marks), 1) for skill, marks in is_right.items()}
    return {
        "rows": rows,
        "reworded": reworded,
        "right": shares,
        "median_ms": round(1000 * median(seconds), 1),
    }


def main(method: str, dialogues: str, seed: str = "1") -> None:
    with tempfile.TemporaryDirectory() as folder:
        bot = Bot(folder)
        lessons = [
            bot.learn(d.lesson(int(dialogues), int(seed)), skill=s, method=method) for s, d in DOMAINS.items()
        ]
        print(json.dumps({"method": method, "seconds": [lesson.seconds for lesson in lessons]}))
        for rows, reworded in ((8, False), (8, True), (100, False), (10_000, False)):
            print(json.dumps(trial(bot, rows, 1000 + int(seed), reworded=reworded)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
