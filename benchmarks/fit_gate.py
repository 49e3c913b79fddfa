"""Fits feature-replay's gate.json on many bots. It reads no test row."""

import json
import random
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
import torch

from benchmarks.conditions import Condition, Corpora
from benchmarks.measuring import parser_for
from everlearn.benchmarks.files import CorpusFiles
from everlearn.encoder import Encoder
from everlearn.pretrained import Pretrained
from everlearn.progress import SILENT
from everlearn.understanding.feature_replay import gate
from everlearn.understanding.feature_replay.classifier import Classifier, Landmarks
from everlearn.understanding.feature_replay.memory import Label, key_of
from everlearn.understanding.feature_replay.rehearsal import Rows, rehearse
from everlearn.understanding.feature_replay.settings import ReplaySettings

BOTS_FOR_ENCODER = {
    "sentence-transformers/all-MiniLM-L6-v2": 240,
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": 40,
    "intfloat/e5-small-v2": 30,
}
RIGHT, ANOTHER, NONE = range(3)


def conditions(corpora: Corpora, count: int, is_default: bool) -> Iterator[Condition]:
    draw = random.Random(count)
    for _ in range(count):
        corpus = draw.choices(list(corpora.train), weights=[1, 5, 6, 5, 1, 1])[0]
        intents = draw.choice([1, 2, 3, 5, 8, 12, 20, 30, 50])
        rows = draw.choice(
            [(1, 1), (1, 5), (3, 3), (3, 10), (3, 30), (3, 30), (3, 30), (10, 10), (20, 40), (50, 120)]
        )
        yield Condition(corpus, intents, rows)
    for corpus in corpora.train:
        for rows in [(3, 30), (30, 30)] + [(100, 100), (2000, 2000)] * 2 * is_default:
            yield Condition(corpus, 150, rows)


def observe(model: str, count: int, corpora: Corpora) -> Iterator[tuple[np.ndarray, int, float, int]]:
    """The signals, outcome, weight and corpus of every utterance that each bot is asked."""
    encoder = Encoder(Pretrained.find(model))
    landmarks = Landmarks.of(encoder)
    features = cache(lambda text: landmarks.space.features(encoder.read(text)))
    for seed, condition in enumerate(conditions(corpora, count, count == max(BOTS_FOR_ENCODER.values()))):
        trial, draw = corpora.trial(condition, seed), np.random.default_rng(seed)
        rows = Rows(
            [Label("skill", row.intent) for row in trial.lesson],
            [key_of(row.text) for row in trial.lesson],
            np.stack([features(row.text) for row in trial.lesson]),
        )
        classifier, _ = rehearse(Classifier.empty(landmarks, draw), rows, ReplaySettings(), draw, SILENT)
        # Up to half of the traffic is out of scope, and less as a bot covers more of its domain.
        withheld = 1 - len(classifier.labels) / len(corpora.train[condition.corpus])
        traffic = [
            ([(row.text, row.intent) for row in trial.in_scope], 0.5),
            ([(text, None) for text in trial.near], 0.36 * withheld),
            ([(text, None) for text in trial.far], 0.03 + 0.07 * withheld),
            ([(text, None) for text in trial.noise], 0.04),
        ]
        for utterances, share in traffic:
            for text, intent in utterances:
                evidence = classifier.weigh(features(text), None)
                outcome = (
                    NONE if intent is None else RIGHT if evidence.labels[0].intent == intent else ANOTHER
                )
                weight = share / max(len(utterances), 30)
                yield evidence.signals, outcome, weight, list(corpora.train).index(condition.corpus)


def fit(signals: np.ndarray, outcomes: np.ndarray, weights: np.ndarray) -> dict[str, np.ndarray]:
    """A small, strongly decayed network, so that it cannot tell the corpora apart."""
    torch.manual_seed(0)
    mean, scale = signals.mean(0), signals.std(0)
    inputs, targets, shares = map(torch.as_tensor, ((signals - mean) / scale, outcomes, weights))
    first, second = torch.nn.Linear(signals.shape[1], 16), torch.nn.Linear(16, 3)
    optimizer = torch.optim.Adam([*first.parameters(), *second.parameters()], 0.02, weight_decay=3e-4)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, 3000)
    for batch in torch.multinomial(shares, 3000 * 1024, replacement=True).split(1024):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(second(first(inputs[batch]).relu()), targets[batch]).backward()
        optimizer.step()
        schedule.step()
    weight, bias, *output = (p.detach().numpy() for p in (*first.parameters(), *second.parameters()))
    arrays = (weight / scale, bias - (weight / scale) @ mean, *output)
    return dict(zip(("hidden_weight", "hidden_bias", "output_weight", "output_bias"), arrays, strict=True))


def main() -> None:
    parser = parser_for(__doc__)
    corpora = Corpora(CorpusFiles(parser.parse_args().data_dir))
    observed = [row for model, count in BOTS_FOR_ENCODER.items() for row in observe(model, count, corpora)]
    signals, outcomes, weights, _ = map(np.array, zip(*observed, strict=True))
    arrays = fit(signals, outcomes, weights)
    rounded = {name: array.astype(float).round(5).tolist() for name, array in arrays.items()}
    Path(gate.__file__).with_suffix(".json").write_text(json.dumps(rounded) + "\n")


if __name__ == "__main__":
    main()
