"""The most that everlearn takes. docs/files.md states these, and the dialogues' own."""

from everlearn.errors import DataError

MAX_TEXT_CHARACTERS = 100_000
MAX_NAME_CHARACTERS = 1_000
MAX_ROWS = 500_000
MAX_WORDS_WITH_SLOTS = 1_500_000
MAX_INTENTS = 5_000
MAX_SLOTS_IN_A_SKILL = 1_000
MAX_PHRASES = 2_000_000
MAX_PATTERNS = 1_000

MAX_FILE_BYTES = 100_000_000
MAX_JSON_LINES_BYTES = 500_000_000
MAX_LINES = 10_000_000
MAX_LINE_CHARACTERS = 10_000_000
MAX_CELLS = 20_000_000
MAX_COLUMNS = 16_384
MAX_JSON_CONTAINERS = 10_000_000
MAX_YAML_VALUES = 2_000_000
MAX_FILES_IN_A_FOLDER = 100_000
MAX_DEPTH = 100


def check_limit(count: int, most: int, what: str, cure: str = "Split it into several lessons.") -> None:
    if count > most:
        raise DataError(f"This is past the limit of {most:,} {what}. {cure}")


def check_rows(count: int) -> None:
    check_limit(count, MAX_ROWS, "rows")


def check_depth(depth: int) -> None:
    check_limit(depth, MAX_DEPTH, "levels of nesting", "Flatten it.")
