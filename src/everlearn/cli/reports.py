"""Lessons and versions, in words."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from everlearn.changes import describe_change, describe_taught
from everlearn.cli.output import complain, print_file, print_json, say
from everlearn.method import role_of
from everlearn.metrics import SCORE_NAMES
from everlearn.words import counted

if TYPE_CHECKING:
    from everlearn.formats.writers import Converted
    from everlearn.lesson import Estimates, Lesson
    from everlearn.store.version import Version

_NOTABLE_LOSS = 5
_MOST_SHOWN = 8


def describe_scores(scores: Mapping[str, float | None]) -> str:
    return ", ".join(f"{SCORE_NAMES[key]} {score:.1f}" for key, score in scores.items() if score is not None)


def print_version(version: Version, as_json: bool) -> None:
    if as_json:
        print_json({"version": version.number, **version.change})
    else:
        say(f"Version {version.number}: {describe_change(version.change)}.")


def print_converted(converted: Converted) -> None:
    print_file(converted.text)
    for loss in converted.dropped:
        complain(f"Dropped: {loss}.")


def print_lesson(lesson: Lesson, as_json: bool) -> None:
    if as_json:
        print_json(lesson.to_json())
        return
    outcome = f"Version {lesson.version}: learned" if lesson.version else "Not committed:"
    noun = "dialogue" if role_of(lesson.method) == "dialogue" else "example"
    say(f"{outcome} {describe_taught(lesson.skills, noun)} by {lesson.method} in {lesson.seconds:.1f} s.")
    if lesson.estimates:
        say("Estimates, made with no test set:")
        for line in _estimate_lines(lesson.estimates):
            say(f"  {line}")
    if check := lesson.check:
        say("Measured on the check:")
        if check.before:
            say(f"  Before: {describe_scores(check.before)}.")
        say(f"  After:  {describe_scores(check.after)}.")
        say(f"  Loss on what the bot knew: {check.loss:.1f} points, of {check.max_loss:g} allowed.")


def _estimate_lines(estimates: Estimates) -> Iterator[str]:
    if estimates.accuracy is not None:
        yield f"New rows: accuracy about {estimates.accuracy:.0f}, on {estimates.held_out} held out."
    if estimates.slot_f1 is not None:
        yield f"New slots: F1 about {estimates.slot_f1:.0f}, on {estimates.held_out_slots} values held out."
    if estimates.accuracy is None and estimates.slot_f1 is None:
        yield "New rows: too few to hold any out and score them."
    if effects := estimates.effects:
        harmed = [effect for effect in effects if effect.change <= -_NOTABLE_LOSS]
        mean = sum(effect.change for effect in effects) / len(effects)
        losers = f"{len(harmed)} of {len(effects)} lose {_NOTABLE_LOSS} or more"
        yield f"Old intents: {mean:+.1f} points on average; {losers}."
        for effect in harmed[:_MOST_SHOWN]:
            taker = (
                f"{effect.lost_to_skill}/{effect.lost_to_intent}" if effect.lost_to_intent else "out of scope"
            )
            yield f"  {effect.skill}/{effect.intent}: about {effect.change:+.0f}, mostly to {taker}"
    if collisions := estimates.collisions:
        yield f"{counted(len(collisions), 'collision')}. Merge them, or teach examples that part them."
        for c in collisions[:_MOST_SHOWN]:
            yield f"  {c.skill}/{c.intent} and {c.other_skill}/{c.other_intent}: overlap {c.overlap:.2f}"
