"""The files and commands that a page of the docs shows."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
# A block is a file if the line before it ends with the file's name and a colon.
_BLOCK = re.compile(r"(?:`([\w./]+)`:\n\n)?^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


def steps_in(page):
    """Write each file in the working folder as it comes, and yield each program and each command."""
    for name, language, text in _BLOCK.findall((ROOT / page).read_text("utf-8")):
        if name:
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text, "utf-8")
        elif language == "python":
            yield language, text
        elif language == "sh":
            yield from ((language, line.partition("  # ")[0].strip()) for line in text.splitlines())
