"""The public corpora as examples."""

import csv
import json
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Literal

from everlearn.benchmarks.files import CorpusFiles
from everlearn.examples import Example, Slot
from everlearn.formats.bio import from_bio, from_pairs
from everlearn.formats.text import read_lines

Split = Literal["train", "valid", "test"]
Reader = Callable[[CorpusFiles, Split], list[Example]]

# The paper's three-way split of TOP was never published. This one has the same numbers of
# intents, less UNSUPPORTED_NAVIGATION, which has no training rows in the public copies.
_TOP_PARTS = {
    "TOP-S1": "GET_EVENT GET_DISTANCE UNSUPPORTED UPDATE_DIRECTIONS GET_EVENT_ATTENDEE GET_EVENT_ORGANIZER",
    "TOP-S2": "GET_INFO_TRAFFIC GET_ESTIMATED_ARRIVAL COMBINE GET_LOCATION GET_INFO_ROUTE",
    "TOP-S3": "GET_ESTIMATED_DURATION GET_DIRECTIONS GET_ESTIMATED_DEPARTURE GET_INFO_ROAD_CONDITION "
    "UNSUPPORTED_EVENT GET_EVENT_ATTENDEE_AMOUNT UNINTELLIGIBLE",
}
_DSTC_DOMAINS = ("Buses_1", "Events_1", "Homes_1", "RentalCars_1")
_DSTC_VALIDATION_EVERY = 10


def _column(files: CorpusFiles, corpus: str, split: Split, name: str) -> Iterable[str]:
    folder = "dev" if split == "valid" and corpus in ("atis", "snips") else split
    return read_lines(files.path(f"nlu/{corpus}/{folder}/{name}"))


def _labelled(corpus: str, files: CorpusFiles, split: Split) -> list[Example]:
    rows = zip(_column(files, corpus, split, "seq.in"), _column(files, corpus, split, "label"), strict=True)
    # ATIS joins several intents with "#", and the paper keeps the first.
    return [Example(text.strip(), label.strip().split("#")[0]) for text, label in rows]


def _tagged(corpus: str, files: CorpusFiles, split: Split) -> list[Example]:
    rows = zip(_column(files, corpus, split, "seq.in"), _column(files, corpus, split, "seq.out"), strict=True)
    return [from_bio(text.split(), tags.split()) for text, tags in rows]


def _mit(corpus: str, files: CorpusFiles, split: Split) -> list[Example]:
    return [
        replace(from_pairs(line), intent=None) for line in read_lines(files.path(f"nlu/{corpus}/{split}"))
    ]


def _top(part: str, files: CorpusFiles, split: Split) -> list[Example]:
    def rows(name: str, quoting: Literal[0, 3], text_column: int) -> list[tuple[str, str]]:
        table = csv.reader(read_lines(files.path(f"nlu/top/{name}")), delimiter="\t", quoting=quoting)
        return [(row[text_column], row[-1].split()[0].removeprefix("[IN:")) for row in table]

    if split == "train":
        # The large file lacks the unsupported rows. The small one's other rows repeat the large one's.
        unsupported = [r for r in rows("subset/train.tsv", csv.QUOTE_MINIMAL, 0) if r[1].startswith("UNSUPP")]
        found = rows("train_lotv.tsv", csv.QUOTE_MINIMAL, 0) + unsupported
    else:
        found = rows("eval.tsv" if split == "valid" else "test.tsv", csv.QUOTE_NONE, 1)
    intents = _TOP_PARTS[part].split()
    return [Example(text, intent) for text, intent in found if intent in intents]


def _dstc(files: CorpusFiles, split: Split) -> list[Example]:
    examples = []
    for domain in _DSTC_DOMAINS:
        path = files.path(f"nlu/dstc8/{domain}/{'test' if split == 'test' else 'train_0'}.json")
        for number, row in enumerate(json.loads(path.read_bytes())):
            if split == "test" or (number % _DSTC_VALIDATION_EVERY == 0) == (split == "valid"):
                spans = ((label["slot"], label["valueSpan"]) for label in row.get("labels", []))
                slots = [Slot(name, span.get("startIndex", 0), span["endIndex"]) for name, span in spans]
                examples.append(Example(row["userInput"]["text"], slots=slots))
    return examples


def clinc_out_of_scope(files: CorpusFiles, split: Split) -> list[Example]:
    return [Example(text, out_of_scope=True) for text in _column(files, "clinc150/oos", split, "seq.in")]


INTENT_CORPORA: dict[str, Reader] = {
    "ATIS": partial(_labelled, "atis"),
    "BANKING": partial(_labelled, "banking77"),
    "CLINC": partial(_labelled, "clinc150"),
    "HWU": partial(_labelled, "hwu64"),
    "SNIPS": partial(_labelled, "snips"),
    **{part: partial(_top, part) for part in _TOP_PARTS},
}
SLOT_CORPORA: dict[str, Reader] = {
    "ATIS": partial(_tagged, "atis"),
    "DSTC": _dstc,
    "MIT-MOVIE": partial(_mit, "mit_movie_eng"),
    "MIT-RESTAURANT": partial(_mit, "mit_restaurant"),
    "SNIPS": partial(_tagged, "snips"),
}
