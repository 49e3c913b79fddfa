"""Where words begin and end: the places at which a slot's value may start and stop."""

import unicodedata

import regex

# Scripts written without spaces get a word for each character. Digits part from letters ("7pm").
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = regex.compile(rf"(?V1)(?:[\p{{L}}--[{UNSPACED}]]\p{{M}}*)+|\p{{N}}+|(?=\S)\X")
_CAMEL_HUMP = regex.compile(r"(?<=\p{Ll})(?=\p{Lu})")
# Control characters could drive a terminal or end a line, and half a surrogate pair cannot be written.
_UNPRINTABLE = regex.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def word_spans(text: str) -> list[tuple[int, int]]:
    return [match.span() for match in _WORD.finditer(text) if not match[0].isspace()]


def name_as_words(name: str) -> str:
    """Spell a label as prose: `PlayMusic` and `play_music` both give `play music`."""
    spaced = regex.sub(r"[\s_./-]+", " ", _CAMEL_HUMP.sub(" ", name))
    return spaced.strip().lower() or name.strip()


def name_key(name: str) -> str:
    """Equal for names that look the same: they differ in Unicode normalisation or in their spaces."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def likeness(text: str) -> str:
    """Equal for texts that differ only in case, spacing or Unicode normalisation."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())
