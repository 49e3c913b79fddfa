"""feature-replay at default settings, through `Bot`. A refusal of an in-scope row counts as a mistake."""

import random
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from statistics import correlation, fmean

import numpy as np

from benchmarks.conditions import Condition, Corpora
from benchmarks.measuring import run_studies
from everlearn import Bot, Example
from everlearn.benchmarks.corpora import INTENT_CORPORA, SLOT_CORPORA, Split, clinc_out_of_scope
from everlearn.benchmarks.files import CorpusFiles


class Studies:
    def __init__(self, files: CorpusFiles, split: Split, folder: Path) -> None:
        self.files, self.split = files, split
        self._bots = (Bot(folder / str(number)) for number in count())

    def _taught(self, *lessons: Sequence[Example]) -> Bot:
        bot = next(self._bots)
        for lesson in lessons:
            bot.learn(lesson, skill="skill")
        return bot

    def _intents(self, name: str) -> tuple[list[Example], list[Example]]:
        return INTENT_CORPORA[name](self.files, "train"), INTENT_CORPORA[name](self.files, self.split)

    def five_corpora(self) -> dict:
        """Also sets each lesson's report beside what the test rows then show."""
        bot, tests, held_out, recall = next(self._bots), {}, {}, {}
        estimated, measured, collided = [], [], []
        for name in ("HWU", "SNIPS", "BANKING", "CLINC", "ATIS"):
            train, tests[name] = self._intents(name)
            estimates = bot.learn(train, skill=name).estimates
            results = {skill: bot.evaluate(test) for skill, test in tests.items()}
            held_out[name] = {"estimated": estimates.accuracy, "measured": results[name].accuracy}
            before = recall
            recall = {
                (s, i): t.recall for s, r in results.items() for i, t in r.intents.items() if t.expected
            }
            for effect in (effect for effect in estimates.effects if (effect.skill, effect.intent) in before):
                estimated.append(effect.change)
                measured.append(recall[effect.skill, effect.intent] - before[effect.skill, effect.intent])
            collided += [
                f"{c.skill}/{c.intent}~{c.other_skill}/{c.other_intent}" for c in estimates.collisions
            ]
        given = {skill: bot.evaluate(test, skill=skill).accuracy for skill, test in tests.items()}
        estimated, measured = np.array(estimated), np.array(measured)
        return {
            "skill_given": fmean(given.values()),
            "skill_not_given": fmean(result.accuracy for result in results.values()),
            "by_corpus": given,
            "intents": sum(len(skill.intents) for skill in bot.skills()),
            "refused": bot.evaluate(clinc_out_of_scope(self.files, self.split)).refused,
            "held_out": held_out,
            "effects": {
                "count": len(estimated),
                "correlation": correlation(estimated.tolist(), measured.tolist()),
                "mean_error": np.abs(estimated - measured).mean(),
                "losses_of_20": int((measured <= -20).sum()),
                "of_them_reported": int(((measured <= -20) & (estimated <= -5)).sum()),
                "reported": int((estimated <= -5).sum()),
                "of_them_real": int(((estimated <= -5) & (measured <= -5)).sum()),
            },
            "collisions": collided,
        }

    def clinc(self) -> dict:
        train, test = self._intents("CLINC")
        bot, outside = self._taught(train), clinc_out_of_scope(self.files, self.split)
        result = {"calibration_error": _calibration_error(_confidences(bot, test + outside))}
        for refusal in (0.25, 0.5, 0.75):
            bot.configure({"refusal": refusal})
            result[f"refusal={refusal}"] = [bot.evaluate(test).accuracy, bot.evaluate(outside).refused]
        return result

    def corrections(self) -> dict:
        result = {}
        for name in ("BANKING", "CLINC", "HWU"):
            train, test = self._intents(name)
            bot = self._taught(train)
            parses = bot.parse_many(row.text for row in test)
            wrong = [row for row, parse in zip(test, parses, strict=True) if parse.intent != row.intent]
            fixes = random.Random(0).sample(wrong, 20)
            rest = [row for row in test if row not in fixes]
            # A taught text is known by its hash. With a word added it is not, so this tests the learning.
            reworded = [replace(row, text=f"hi, {row.text}") for row in fixes]
            before = bot.evaluate(rest).accuracy
            bot.learn(fixes)
            result[name] = {
                "fixed": bot.evaluate(fixes).accuracy,
                "fixed_reworded": bot.evaluate(reworded).accuracy,
                "loss": before - bot.evaluate(rest).accuracy,
            }
        return result

    def slots(self) -> dict:
        bot, names = next(self._bots), ("MIT-MOVIE", "MIT-RESTAURANT", "SNIPS", "ATIS")
        seconds = [bot.learn(SLOT_CORPORA[name](self.files, "train"), skill=name).seconds for name in names]
        tests = {name: SLOT_CORPORA[name](self.files, self.split) for name in names}
        given = {name: bot.evaluate(test, skill=name).slot_f1 for name, test in tests.items()}
        routed = fmean(bot.evaluate(test).slot_f1 for test in tests.values())
        return {"skill_given": fmean(given.values()), "skill_not_given": routed, **given, "seconds": seconds}

    def split_slots(self) -> dict:
        result = {}
        for name, later in (("MIT-RESTAURANT", {"Price", "Hours"}), ("MIT-MOVIE", {"ACTOR", "YEAR", "PLOT"})):
            train, test = (SLOT_CORPORA[name](self.files, split) for split in ("train", self.split))
            second = [row for row in train if any(slot.name in later for slot in row.slots)]
            first = [row for row in train if not any(slot.name in later for slot in row.slots)]
            old, new = (
                [replace(row, slots=[s for s in row.slots if (s.name in later) == is_later]) for row in rows]
                for rows, is_later in ((train, False), (second, True))
            )
            ways = {"one_lesson": [train], "rows_split": [first, second], "marks_split": [old, new]}
            result[name] = {
                way: self._taught(*lessons).evaluate(test).slot_f1 for way, lessons in ways.items()
            }
        return result

    def small_bots(self) -> dict:
        """Half of the traffic is withheld intents."""
        corpora, result = Corpora(self.files, self.split), {}
        for intents in (1, 3, 10, 30):
            scores, confidences = [], []
            for seed, corpus in enumerate(("BANKING", "CLINC", "HWU") * 4, start=1000):
                trial = corpora.trial(Condition(corpus, intents, (3, 30)), seed)
                bot = self._taught(trial.lesson)
                outside = [
                    [Example(text, out_of_scope=True) for text in texts]
                    for texts in (trial.near, trial.far, trial.noise)
                ]
                scores.append([bot.evaluate(rows).accuracy for rows in (trial.in_scope, *outside)])
                confidences += _confidences(bot, trial.in_scope + outside[0][: len(trial.in_scope)])
            kinds = ("right", "near_refused", "far_refused", "noise_refused")
            result[intents] = dict(zip(kinds, np.mean(scores, axis=0), strict=True))
            result[intents]["calibration_error"] = _calibration_error(confidences)
        return result


def _confidences(bot: Bot, rows: Sequence[Example]) -> list[tuple[float, bool]]:
    guesses = (parse.ranking[0] for parse in bot.parse_many(row.text for row in rows))
    return [(guess.confidence, guess.intent == row.intent) for guess, row in zip(guesses, rows, strict=True)]


def _calibration_error(answers: Sequence[tuple[float, bool]]) -> float:
    """The mean gap between confidence and accuracy over ten bins, in points."""
    confidence, right = np.array(answers).T
    return 100 * np.abs(np.bincount((confidence * 9.999).astype(int), confidence - right)).sum() / len(right)


if __name__ == "__main__":
    run_studies(Studies, __doc__)
