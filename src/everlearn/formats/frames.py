"""Python's own tables: pandas frames and Hugging Face data sets. Neither library is imported here."""

import sys
from typing import Any

from everlearn.errors import DataError, located
from everlearn.formats.columns import Columns
from everlearn.formats.contents import Contents
from everlearn.formats.records import Records, plain
from everlearn.formats.tables import add_rows, find_columns
from everlearn.limits import check_rows


def _is_a(source: object, module: str, *classes: str) -> bool:
    library = sys.modules.get(module)
    return isinstance(source, tuple(getattr(library, name) for name in classes if hasattr(library, name)))


def read_frame(source: Any, columns: Columns) -> Contents | None:
    """None if the source is no frame or data set."""
    if _is_a(source, "pandas", "DataFrame"):
        return _read_pandas(source, columns)
    if _is_a(source, "datasets", "Dataset", "IterableDataset"):
        return _read_data_set(source, columns)
    if _is_a(source, "datasets", "DatasetDict", "IterableDatasetDict"):
        raise DataError(f"This holds a data set's splits. Give the one that you mean: {', '.join(source)}.")
    return None


def _read_pandas(frame: Any, columns: Columns) -> Contents:
    check_rows(len(frame))
    contents, header = Contents(), list(map(str, frame.columns))
    cells = frame.astype(object).where(frame.notna(), None).itertuples(name=None)
    rows = ((f"The frame's row {index!r}", row) for index, *row in cells)
    if "turns" in header:
        records = Records(contents, columns)
        for place, row in rows:
            records.add(plain(dict(zip(header, row, strict=True))), place)
        return contents
    with located("The frame"):
        found = find_columns(header, columns)
    fields = ((place, {field: row[at] for field, at in found.items()}) for place, row in rows)
    try:
        add_rows(fields, contents, header, found, "The frame")
    except DataError as error:
        has_gaps = frame.iloc[:, list(found.values())].isna().any(axis=None)
        hint = ' pandas reads "NA" and "null" as missing, unless keep_default_na=False.' if has_gaps else ""
        raise DataError(f"{error}{hint}") from None
    return contents


def _read_data_set(data_set: Any, columns: Columns) -> Contents:
    check_rows(getattr(data_set, "num_rows", 0))
    contents = Contents()
    records, features = Records(contents, columns), data_set.features or {}
    for number, row in enumerate(data_set):
        named = {key: _named(value, features.get(key)) for key, value in row.items()}
        records.add(named, f"The data set's row {number}")
    return contents


def _named(value: Any, feature: Any) -> Any:
    """A `ClassLabel` stores a number for each name, and -1 for none."""
    if isinstance(value, list) and hasattr(inner := getattr(feature, "feature", None), "names"):
        return [_named(item, inner) for item in value]
    if value is not None and hasattr(feature, "names"):
        return feature.names[int(value)] if value >= 0 else None
    return value
