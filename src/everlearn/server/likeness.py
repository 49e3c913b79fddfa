"""Which utterances look alike. The job runs in a child process."""

from collections.abc import Sequence

from everlearn.server.child import Context

_LEAST_MEAN_LIKENESS = 0.25


def grouped(context: Context, texts: Sequence[str]) -> list[list[int]]:
    """Places in `texts`, by average-linkage clustering on the default method's features."""
    import numpy as np

    from everlearn.encoder import Encoder
    from everlearn.pretrained import Pretrained
    from everlearn.understanding.feature_replay.features import SentenceSpace
    from everlearn.understanding.feature_replay.method import FeatureReplay
    from everlearn.vectors import unit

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
