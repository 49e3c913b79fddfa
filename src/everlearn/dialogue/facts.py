"""Reading lines of facts as the flat rows that they came from."""

from collections.abc import Sequence

_SUBJECT, _QUALIFIER, _VALUE = "subject", "qualifier", "value"


def rows_from(facts: Sequence[Sequence[str]]) -> list[dict[str, str]]:
    """`S relation V` is a cell of the row S, and `S Q relation V` one of the row (S, Q), whose `S Q V` then
    has no relation. A line that ends in a row's subject sums that row up, and names the subject's column.
    `relation V` stands alone."""
    subjects = {fact[0] for fact in facts if len(fact) == 3}
    summaries = {f for f in map(tuple, facts) if f[-1] in subjects and (len(f) > 3 or f[0] == f[-1])}
    named_by: dict[str, str] = {}
    for fact in facts:
        if tuple(fact) in summaries:
            named_by.setdefault(fact[-1], fact[-2])
    lines = [fact for fact in map(tuple, facts) if fact not in summaries or named_by[fact[-1]] != fact[-2]]
    qualified = {fact[:2] for fact in lines if len(fact) > 3}

    rows: list[dict[str, str]] = []
    latest: dict[tuple[str, ...], dict[str, str]] = {}
    for fact in lines:
        key, column = (fact[:2], _VALUE) if fact[:-1] in qualified else (fact[:-2][:2], fact[-2])
        if key not in latest or column in latest[key]:  # Two rows may share a subject.
            latest[key] = dict(zip((named_by.get(fact[0], _SUBJECT), _QUALIFIER), key, strict=False))
            rows.append(latest[key])
        latest[key][column] = fact[-1]
    return rows
