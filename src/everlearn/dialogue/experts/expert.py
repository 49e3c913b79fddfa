"""One skill's expert: its lexicon, its ranker of rows, and its forecast of what to say."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from everlearn.dialogue.experts.context import context_of, plain_text, ranker_words
from everlearn.dialogue.experts.evidence import Use
from everlearn.dialogue.experts.filling import Filler
from everlearn.dialogue.experts.forecast import Forecast
from everlearn.dialogue.experts.lexicon import Lexicon
from everlearn.dialogue.experts.ranker import Choice, Ranker
from everlearn.dialogue.experts.repertoire import Repertoire
from everlearn.dialogue.experts.row_features import prior, row_features, shortlist
from everlearn.dialogue.experts.settings import ExpertSettings
from everlearn.dialogue.experts.situation import Situation
from everlearn.dialogue.experts.sketch import Sketch, rows_stated, sketch_of
from everlearn.dialogue.history import exchanges, history_of
from everlearn.dialogue.index import index_of
from everlearn.dialogue.tokens import code_of, value_key
from everlearn.dialogues import Dialogue
from everlearn.method import Material, State

Meanings = Callable[[Sequence[str]], Sequence[np.ndarray]]


class _Taught(NamedTuple):
    key: int
    situation: Situation
    sketch: Sketch
    row: int | None
    candidates: np.ndarray
    choice: Choice | None


@dataclass(frozen=True)
class Expert:
    lexicon: Lexicon
    columns: Sequence[str]
    choices: Mapping[int, Choice]
    ranker: Ranker
    repertoire: Repertoire
    forecast: Forecast

    def reply(self, dialogue: Dialogue, meanings: Meanings) -> str | None:
        index = index_of(dialogue)
        situation = Situation(index, history_of(dialogue, partial(self.lexicon.find, index)), self.lexicon)
        rows, chances = shortlist(situation), np.zeros(0)
        if len(rows):
            chances = self.ranker.chances(_choice(situation, rows, self.columns))
        order = np.argsort(-chances, kind="stable")
        filler = Filler(situation, rows[order].tolist(), chances[order])
        (meaning,) = meanings([_request(situation)])
        context = context_of(situation, filler.rows[0] if filler.rows else None, meaning)
        return self.repertoire.reply(self.forecast.expect(context), self.forecast.sizes, filler)

    def state(self, folder: str) -> State:
        choices = list(self.choices.values())
        width = max((choice.rows.shape[1] for choice in choices), default=0)
        kept = {
            "keys": np.array(list(self.choices), np.int64),
            "sizes": np.array([len(c.rows) for c in choices]),
        }
        if choices:
            padded = (
                c._replace(rows=np.pad(c.rows, ((0, 0), (0, width - c.rows.shape[1])))) for c in choices
            )
            kept |= dict(zip(Choice._fields, map(np.concatenate, zip(*padded, strict=True)), strict=True))
        described = {"lexicon": self.lexicon.to_json(), "columns": self.columns}
        return {
            f"{folder}/expert.json": described
            | {"sketches": self.repertoire.sketches, "uses": self.repertoire.uses},
            f"{folder}/choices.safetensors": kept,
            f"{folder}/ranker.safetensors": self.ranker.arrays(),
            f"{folder}/forecast.safetensors": self.forecast.arrays(),
        }

    @classmethod
    def from_state(cls, state: State, folder: str) -> Expert:
        row, kept = state[f"{folder}/expert.json"], state[f"{folder}/choices.safetensors"]
        choices = {}
        if count := len(kept["keys"]):
            split = (np.split(kept[name], kept["sizes"].cumsum()[:-1]) for name in Choice._fields[1:])
            choices = dict(
                zip(
                    kept["keys"].tolist(),
                    map(Choice, kept["words"].reshape(count, -1), *split, strict=True),
                    strict=True,
                )
            )
        return cls(
            Lexicon.from_json(row["lexicon"]),
            row["columns"],
            choices,
            Ranker.from_arrays(state[f"{folder}/ranker.safetensors"]),
            Repertoire(list(map(Sketch.from_json, row["sketches"])), [Use(*use) for use in row["uses"]]),
            Forecast.from_arrays(state[f"{folder}/forecast.safetensors"]),
        )


def _request(situation: Situation) -> str:
    return plain_text(situation.history[-1], situation.values[-1])


def _choice(situation: Situation, rows: np.ndarray, columns: Sequence[str]) -> Choice:
    features = row_features(situation, rows, columns).astype(np.float16)
    return Choice(
        ranker_words(situation).astype(np.float16),
        features,
        prior(situation, rows),
        np.zeros(len(rows), bool),
    )


def taught(
    old: Expert | None,
    dialogues: Sequence[Dialogue],
    meanings: Meanings,
    settings: ExpertSettings,
    material: Material,
) -> Expert:
    """Earlier lessons take part through their vectors and sketches. A turn taught again replaces itself."""
    lexicon = (old.lexicon if old else Lexicon()).with_lesson(dialogues)
    columns = list(
        dict.fromkeys([*(old.columns if old else ()), *(c for d in dialogues for c in index_of(d).columns)])
    )
    material.progress.start("Reading", len(dialogues))
    turns: list[_Taught] = []
    for dialogue in dialogues:
        turns += _read(dialogue, lexicon, columns)
        material.progress.advance()

    keys = {turn.key for turn in turns}
    choices = {key: choice for key, choice in (old.choices if old else {}).items() if key not in keys}
    choices |= {
        t.key: t.choice for t in turns if t.choice and 0 < t.choice.is_right.sum() < len(t.candidates)
    }
    choices = dict(list(choices.items())[-settings.turns :])
    ranker = Ranker.fit(
        list(choices.values()), settings.schedule(len(choices)), material.seed, material.progress
    )

    requests = list(dict.fromkeys(_request(turn.situation) for turn in turns))
    meaning_of = dict(zip(requests, meanings(requests), strict=True))
    records = []
    if old:
        for use, context in zip(old.repertoire.uses, old.forecast.contexts, strict=True):
            if use.key not in keys:
                records.append((use, old.repertoire.sketches[use.sketch], context))
    for turn in turns:
        guess = int(turn.candidates[ranker.chances(turn.choice).argmax()]) if turn.choice else None
        context = context_of(turn.situation, guess, meaning_of[_request(turn.situation)])
        records.append((_use(turn, guess), turn.sketch, context.astype(np.float16)))
    if len(records) > settings.turns:
        material.warn(
            f"An expert keeps {settings.turns:,} turns, so the oldest {len(records) - settings.turns:,} go. "
            "Split the skill, or raise --set turns."
        )
        records = records[-settings.turns :]

    numbers: dict[Sketch, int] = {}
    uses = [use._replace(sketch=numbers.setdefault(sketch, len(numbers))) for use, sketch, _ in records]
    contexts, said = np.stack([context for *_, context in records]), np.array([use.sketch for use in uses])
    forecast = Forecast.fit(contexts, said, list(numbers), material.seed)
    return Expert(lexicon, columns, choices, ranker, Repertoire(list(numbers), uses), forecast)


def _read(dialogue: Dialogue, lexicon: Lexicon, columns: Sequence[str]) -> Iterator[_Taught]:
    index = index_of(dialogue)
    so_far = hashlib.blake2b(json.dumps(index.rows).encode(), digest_size=7)
    for history, reply, turn in exchanges(dialogue, partial(lexicon.find, index)):
        so_far.update(json.dumps([utterance.text for utterance in history[-2:]]).encode())
        situation, values = Situation(index, history, lexicon), lexicon.values(index, reply)
        if turn.entities is not None:
            marked = set(map(value_key, turn.entities))
            values = [value for value in values if value.key in marked or not value.key.isalpha()]
        sketch, row = sketch_of(situation, reply.text, values)
        candidates, choice = shortlist(situation), None
        if len(candidates):
            if row is not None and row not in candidates:
                candidates = np.append(candidates, row)
            choice = _choice(situation, candidates, columns)
            if row is not None:
                stated = rows_stated(
                    situation, [value for value in values if value.number in index.codes[row]]
                )
                choice = choice._replace(is_right=stated[candidates] >= stated[row])
        yield _Taught(int.from_bytes(so_far.digest()), situation, sketch, row, candidates, choice)


def _use(turn: _Taught, guess: int | None) -> Use:
    situation = turn.situation
    # A reply that states only what several rows share does not say which it means.
    is_guess_right = turn.choice and turn.choice.is_right[turn.candidates == guess].any()
    row = guess if turn.row is None or is_guess_right else turn.row
    stems = set(turn.sketch.stems())
    return Use(
        key=turn.key,
        sketch=0,
        request=code_of(value_key(_request(situation))),
        had_match=bool(situation.matches),
        traits=situation.traits(row),
        categories=situation.categories(row),
        heeded={} if row is None or turn.row is None else situation.heeded(row),
        echoes=sorted(situation.stems_asked.intersection(turn.sketch.stems()[1:])),
        hints=sorted(stems & situation.stems_in(row)),
    )
