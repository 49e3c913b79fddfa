"""Three real skills of 12 intents and 360 rows, taught by separate `everlearn learn` commands."""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import fmean

from benchmarks.measuring import write_rows
from everlearn import Bot
from everlearn.benchmarks.corpora import INTENT_CORPORA
from everlearn.benchmarks.files import CorpusFiles
from everlearn.benchmarks.streams import drawn
from everlearn.words import likeness

CORPORA = ("BANKING", "HWU", "CLINC")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to `everlearn learn`.")
    parser.add_argument("--data-dir", type=Path)
    parser.add_argument("--split", choices=("test", "valid"), default="test")
    parser.add_argument("--draw", type=int, default=0, help="Which 12 intents each corpus gives.")
    options, learn_options = parser.parse_known_args()
    files, tests, taught = CorpusFiles(options.data_dir), {}, set()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for corpus in CORPORA:
            rows = INTENT_CORPORA[corpus](files, "train")
            intents = random.Random(options.draw).sample(sorted({row.intent for row in rows}), 12)
            lesson = [row for intent in intents for row in drawn([r for r in rows if r.intent == intent], 30)]
            tests[corpus] = [r for r in INTENT_CORPORA[corpus](files, options.split) if r.intent in intents]
            taught |= {likeness(row.text) for row in lesson}
            path = write_rows(folder / f"{corpus}.jsonl", lesson)
            command = [sys.executable, "-m", "everlearn", "learn", folder / "bot", path, "--skill", corpus]
            printed = subprocess.check_output([*command, "--json", *learn_options])
            bot = Bot.open(folder / "bot")
            scores = {
                skill: round(bot.evaluate(test, skill=skill).accuracy, 1) for skill, test in tests.items()
            }
            print(json.dumps({"seconds": json.loads(printed)["seconds"], **scores}), flush=True)
        routed = fmean(bot.evaluate(test).accuracy for test in tests.values())
        print(json.dumps({"mean": round(fmean(scores.values()), 1), "mean_with_no_skill": round(routed, 1)}))
        if json.loads(printed)["method"] == "pcll":
            samples = bot.sample(CORPORA[0], 100)
            # The judge learns every training row of these intents, which PCLL did not see.
            judge = Bot(folder / "judge")
            known = bot.skills()[0].intents
            judge.learn([r for r in INTENT_CORPORA[CORPORA[0]](files, "train") if r.intent in known])
            verdicts = judge.parse_many(sample.text for sample in samples)
            agreed = sum(v.ranking[0].intent == s.intent for v, s in zip(verdicts, samples, strict=True))
            new = sum(likeness(sample.text) not in taught for sample in samples)
            print(json.dumps({"samples": len(samples), "new": new, "labelled_as_the_judge_does": agreed}))


if __name__ == "__main__":
    main()
