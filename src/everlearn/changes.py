"""What made a version, in words and as a row of the history."""

from collections.abc import Mapping
from typing import Any

from everlearn.store.version import Version
from everlearn.words import counted


def history_row(version: Version, current: int) -> dict[str, Any]:
    row = {"version": version.number, "current": version.number == current, "parent": version.parent}
    return {**row, "created": version.created, **version.change}


def describe_change(change: Mapping[str, Any]) -> str:
    match change["action"]:
        case "forget" | "rename":
            place = "" if change["kind"] == "skill" else f" in {change['skill']}"
            what = f"{change['kind']} {change['old']}{place}" + (
                f" to {change['new']}" if change["new"] else ""
            )
        case "configure":
            what = ", ".join(f"{key}={value}" for key, value in change["settings"].items())
        case _:
            what = describe_taught(change["skills"], "dialogue" if change.get("dialogues") else "example")
    return f"{change['action']} {what}"


def describe_taught(counts: Mapping[str, int], noun: str) -> str:
    return ", ".join(f"{skill} ({counted(count, noun)})" for skill, count in counts.items())
