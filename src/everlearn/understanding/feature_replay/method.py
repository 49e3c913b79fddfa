"""feature-replay as a method: a classifier over every intent, and a tagger for each skill with slots."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from everlearn.catalog import Edit
from everlearn.checks import overruled
from everlearn.encoder import Encoder, Reading
from everlearn.encoder.cache import RECIPE
from everlearn.errors import BotError
from everlearn.examples import Example, Parse, Slot
from everlearn.lesson import Collision, Estimates
from everlearn.limits import MAX_WORDS_WITH_SLOTS, check_limit
from everlearn.method import Material, State
from everlearn.metrics.answers import micro, tally_spans
from everlearn.pretrained import Pretrained
from everlearn.progress import SILENT, Progress
from everlearn.understanding import Understander, cut_warning
from everlearn.understanding.feature_replay.classifier import Classifier, Landmarks
from everlearn.understanding.feature_replay.edges import unglued
from everlearn.understanding.feature_replay.estimates import collisions, effects
from everlearn.understanding.feature_replay.memory import Label, key_of
from everlearn.understanding.feature_replay.rehearsal import Rows, rehearse
from everlearn.understanding.feature_replay.settings import ReplaySettings
from everlearn.understanding.feature_replay.slot_rehearsal import rehearse_slots
from everlearn.understanding.feature_replay.tagger import Tagger
from everlearn.understanding.feature_replay.word_features import Words, words_of
from everlearn.words import word_spans

logger = logging.getLogger(__name__)


_RECIPE = {"encoder": RECIPE, "layers": "first, two thirds, last", "features": 1}
_FEWEST_ROWS_FOR_AN_ESTIMATE = 5


@dataclass(frozen=True)
class _Encoded:
    skill: str
    example: Example
    key: int
    features: np.ndarray
    words: Words | None


class FeatureReplay(Understander):
    """Stores its networks, Gaussians over features, and a hash of each taught text. It stores no text."""

    settings_type = ReplaySettings
    default_model = "sentence-transformers/all-MiniLM-L6-v2"

    def __init__(self, model: Pretrained | None, settings: ReplaySettings) -> None:
        assert model is not None
        self._model, self._settings = model, settings
        self._taggers: dict[str, Tagger] = {}

    @cached_property
    def _encoder(self) -> Encoder:
        return Encoder(self._model)

    @cached_property
    def _intents(self) -> Classifier:
        return Classifier.empty(Landmarks.of(self._encoder), np.random.default_rng(0))

    @cached_property
    def _topics(self) -> Classifier:
        """Routes utterances like those that were taught with slots and no intent. A skill is one label."""
        return Classifier.empty(self._intents.landmarks, np.random.default_rng(0))

    def learn(self, material: Material[Example]) -> Estimates:
        random, progress = np.random.default_rng(material.seed), material.progress
        tagged = (row.text for rows in material.skills.values() for row in rows if row.slots)
        check_limit(
            sum(len(word_spans(text)) for text in tagged), MAX_WORDS_WITH_SLOTS, "words in rows with slots"
        )
        rows = self._encode(material)
        before = self._intents
        labelled = [(Label(row.skill, row.example.intent), row) for row in rows if row.example.gives_intent]
        for warning in overruled([(row.example, _intents_taught(before, row.key)) for _, row in labelled]):
            material.warn(warning)
        self._intents, held_intents = rehearse(before, _rows(labelled), self._settings, random, progress)
        changes = effects(before, self._intents, random)

        held_slots: list[tuple[Sequence[Slot], Sequence[Slot]]] = []
        for skill in material.skills:
            lesson = [(row.example, row.words) for row in rows if row.skill == skill and row.words]
            tagger, held = rehearse_slots(self._taggers.get(skill), lesson, self._settings, random, progress)
            held_slots += held
            if tagger:
                self._taggers[skill] = tagger

        unlabelled = (row for row in rows if row.skill in self._taggers and not row.example.gives_intent)
        on_topic = _rows([(Label(row.skill, row.skill), row) for row in unlabelled])
        self._topics, _ = rehearse(self._topics, on_topic, self._settings, random, progress)

        slots = micro(tally_spans(held_slots).values())
        return Estimates(
            held_out=len(held_intents),
            accuracy=_if_enough(len(held_intents), lambda: 100 * np.mean(held_intents)),
            held_out_slots=slots.expected,
            slot_f1=_if_enough(slots.expected, lambda: slots.f1),
            effects=changes,
            collisions=collisions(self._intents, set(self._intents.labels) - set(before.labels), changes),
        )

    def _encode(self, material: Material[Example]) -> list[_Encoded]:
        space, rows = self._intents.landmarks.space, []
        material.progress.start("Reading", sum(map(len, material.skills.values())))
        for skill, examples in material.skills.items():
            has_slots = skill in self._taggers or any(example.slots for example in examples)

            def encode(reading: Reading, has_slots: bool = has_slots) -> tuple[np.ndarray, Words | None]:
                return space.features(reading), words_of(reading) if has_slots else None

            encoded = self._read(
                encode, [example.text for example in examples], material.progress, material.warn
            )
            for example, (features, words) in zip(examples, encoded, strict=True):
                own_words = None if example.slots is None else words
                rows.append(_Encoded(skill, example, key_of(example.text), features, own_words))
        return rows

    def _read[Result](
        self,
        use: Callable[[Reading], Result],
        texts: Sequence[str],
        progress: Progress = SILENT,
        warn: Callable[[str], None] = logger.warning,
    ) -> list[Result]:
        results = self._encoder.map(lambda reading: (use(reading), reading.was_cut), texts, progress)
        if count := sum(was_cut for _, was_cut in results):
            warn(cut_warning(count, self._encoder.max_tokens))
        return [result for result, _ in results]

    def parse(self, texts: Sequence[str], skill: str | None) -> list[Parse]:
        return self._read(lambda reading: self._parse(reading, skill), texts)

    def _parse(self, reading: Reading, skill: str | None) -> Parse:
        features, refusal = self._intents.landmarks.space.features(reading), self._settings.refusal
        key = key_of(reading.text)
        verdict = self._intents.judge(features, key, skill, refusal)
        parse = Parse(reading.text, ranking=verdict.ranking)
        if verdict.accepted:
            best = verdict.ranking[0]
            parse = Parse(reading.text, best.skill, best.intent, best.confidence, verdict.ranking)
        if skill is None and parse.skill not in self._taggers:
            # A bot with no intents has nothing else to offer, so it always looks for slots.
            topic = self._topics.judge(features, key, None, refusal if verdict.ranking else 0.0)
            skill = topic.ranking[0].skill if topic.accepted else None
        if skill in self._taggers:
            parse = replace(parse, skill=parse.skill or skill)
        tagger = self._taggers.get(skill or parse.slot_skill or "")
        if tagger is None:
            return parse
        text = parse.text if tagger.edges is None else unglued(parse.text, tagger.edges)
        words = words_of(reading if text == parse.text else self._encoder.read(text))
        return parse.with_slots(tagger.values(parse.text, words))

    def collisions(self) -> list[Collision]:
        """What each skill's lesson would report if it were taught now, with each pair once."""
        labels, found = self._intents.labels, {}
        for skill in dict.fromkeys(label.skill for label in labels):
            for pair in collisions(self._intents, {label for label in labels if label.skill == skill}, ()):
                found[frozenset([(pair.skill, pair.intent), (pair.other_skill, pair.other_intent)])] = pair
        return sorted(found.values(), key=lambda pair: -pair.overlap)

    def edit(self, edit: Edit) -> None:
        def in_skill(label: Label) -> Label | None:
            skill = edit.applied_to(label.skill)
            return None if skill is None else Label(skill, label.intent)

        def as_topic(label: Label) -> Label | None:
            skill = edit.applied_to(label.skill)
            return None if skill is None else Label(skill, skill)

        def as_intent(label: Label) -> Label | None:
            if label != Label(edit.skill, edit.old):
                return label
            return None if edit.new is None else Label(edit.skill, edit.new)

        if edit.kind == "skill":
            self._intents, self._topics = (
                self._intents.relabelled(in_skill),
                self._topics.relabelled(as_topic),
            )
            self._taggers = {
                new: tagger for old, tagger in self._taggers.items() if (new := edit.applied_to(old))
            }
        elif edit.kind == "intent":
            self._intents = self._intents.relabelled(as_intent)
        elif edit.skill in self._taggers:
            self._taggers[edit.skill] = self._taggers[edit.skill].renamed(edit.old, edit.new)

    def state(self) -> State:
        files: dict[str, Any] = {"recipe.json": _RECIPE, "taggers.json": list(self._taggers)}
        files |= (
            self._intents.landmarks.state() | self._intents.state("intents") | self._topics.state("topics")
        )
        for number, tagger in enumerate(self._taggers.values()):
            files |= tagger.state(f"taggers/{number}")
        return files

    def restore(self, state: State) -> None:
        if state["recipe.json"] != _RECIPE:
            raise BotError("This bot's features were made by a newer everlearn. Upgrade everlearn.")
        landmarks = Landmarks.from_state(state)
        self._intents = Classifier.from_state(state, "intents", landmarks)
        self._topics = Classifier.from_state(state, "topics", landmarks)
        skills = enumerate(state["taggers.json"])
        self._taggers = {skill: Tagger.from_state(state, f"taggers/{number}") for number, skill in skills}


def _rows(labelled: Sequence[tuple[Label, _Encoded]]) -> Rows:
    keys = [row.key for _, row in labelled]
    return Rows([label for label, _ in labelled], keys, np.array([row.features for _, row in labelled]))


def _intents_taught(classifier: Classifier, key: int) -> list[str | None]:
    return [label.intent for label in classifier.taught_as(key, None)]


def _if_enough(rows: int, score: Callable[[], Any]) -> float | None:
    return round(float(score()), 1) if rows >= _FEWEST_ROWS_FOR_AN_ESTIMATE else None
