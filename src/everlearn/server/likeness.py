"""Which utterances, and which intents, look alike. Each job runs in a child process."""

from collections.abc import Sequence
from typing import Any

from everlearn.server.child import Context

_LEAST_MEAN_LIKENESS = 0.25


def grouped(context: Context, texts: Sequence[str]) -> list[list[int]]:
    """Places in `texts`, by average-linkage clustering on the default method's features."""
    import numpy as np

    from everlearn.encoder import Encoder
    from everlearn.pretrained import Pretrained
    from everlearn.understanding.feature_replay.features import SentenceSpace, unit
    from everlearn.understanding.feature_replay.method import FeatureReplay

    bot = context.bot
    (part,) = (version.parts["understanding"] for version in bot.history() if version.number == bot.version)
    own_model = part.model if part.method == "feature-replay" else None
    encoder = Encoder(own_model or Pretrained.find(FeatureReplay.default_model))
    rows = unit(np.stack(encoder.map(SentenceSpace.of(encoder).features, texts)))
    likeness = rows @ rows.T
    np.fill_diagonal(likeness, -np.inf)
    groups = {place: [place] for place in range(len(texts))}
    while likeness.flat[closest := int(likeness.argmax())] >= _LEAST_MEAN_LIKENESS:
        kept, merged = divmod(closest, len(texts))
        sizes = len(groups[kept]), len(groups[merged])
        likeness[kept] = likeness[:, kept] = np.average(likeness[[kept, merged]], 0, sizes)
        likeness[merged] = likeness[:, merged] = -np.inf
        groups[kept] += groups.pop(merged)
    return list(groups.values())


def collisions(context: Context) -> list[dict[str, Any]] | None:
    """What each skill's lesson would report if it were taught now. None where the method cannot tell."""
    from everlearn.understanding.feature_replay import estimates
    from everlearn.understanding.feature_replay.classifier import Classifier, Landmarks
    from everlearn.understanding.feature_replay.method import FeatureReplay

    bot = context.bot
    if not any(skill.intents for skill in bot.skills()):
        return []
    if not isinstance(bot.understander, FeatureReplay):
        return None
    state = bot.understander.state()
    classifier = Classifier.from_state(state, "intents", Landmarks.from_state(state))
    found = {}
    for skill in bot.skills():
        own = {label for label in classifier.labels if label.skill == skill.name}
        for pair in estimates.collisions(classifier, own, ()):
            found[frozenset([(pair.skill, pair.intent), (pair.other_skill, pair.other_intent)])] = pair
    return [vars(pair) for pair in sorted(found.values(), key=lambda pair: -pair.overlap)]
