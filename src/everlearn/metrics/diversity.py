"""How varied some utterances are."""

from collections.abc import Iterable


def distinct_ngrams(texts: Iterable[str], n: int) -> float | None:
    """Dist-n: distinct n-grams of words over all n-grams, ignoring case. None where there are none."""
    sentences = (text.lower().split() for text in texts)
    grams = [tuple(words[start : start + n]) for words in sentences for start in range(len(words) - n + 1)]
    return len(set(grams)) / len(grams) if grams else None
