"""What a lesson did to the old intents, estimated without their examples."""

from collections.abc import Collection
from itertools import compress

import numpy as np

from everlearn.lesson import Collision, Effect
from everlearn.understanding.feature_replay.classifier import Classifier
from everlearn.understanding.feature_replay.cloud import Noise
from everlearn.understanding.feature_replay.memory import Label

_DRAWS_FOR_AN_INTENT, _DRAWS_IN_ALL = 100, 12_000
_INTENTS_AT_ONCE = 16
# Real utterances stray further than an intent's own Gaussian says.
_SPREAD = 1.3
_COLLIDING_OVERLAP = 0.8
# Two intents of one lesson were told apart on real rows, so they must look much more alike.
_COLLIDING_OVERLAP_WHEN_BOTH_NEW = 0.95
_COLLIDING_LOSS = 15


def effects(before: Classifier, after: Classifier, random: np.random.Generator) -> list[Effect]:
    """Ask both networks about draws from each old intent's Gaussian. The greatest loss comes first."""
    old = [label for label in before.labels if label.intent]
    count = min(_DRAWS_FOR_AN_INTENT, max(25, _DRAWS_IN_ALL // max(len(old), 1)))
    noise = Noise(random, before.landmarks.space.size)
    names = [np.array([label.intent for label in classifier.labels]) for classifier in (before, after)]
    found = {label: Effect(label.skill, label.intent or "", 0.0, None, None) for label in old}
    at_stake = _at_stake(before, after, old)
    for start in range(0, len(at_stake), _INTENTS_AT_ONCE):
        some = at_stake[start : start + _INTENTS_AT_ONCE]
        draws = np.vstack([noise.draws([before.memories[label].cloud], [count], _SPREAD) for label in some])
        answers = (c.network.logits(draws).argmax(1).reshape(len(some), count) for c in (before, after))
        for label, was, now in zip(some, *answers, strict=True):
            was_right, is_right = names[0][was] == label.intent, names[1][now] == label.intent
            change, lost = (
                round(100 * float(is_right.mean() - was_right.mean()), 1),
                now[was_right & ~is_right],
            )
            taker = after.labels[np.bincount(lost).argmax()] if change < 0 else Label("", None)
            found[label] = Effect(label.skill, label.intent or "", change, taker.skill or None, taker.intent)
    return sorted(found.values(), key=lambda effect: effect.change)


def _at_stake(before: Classifier, after: Classifier, old: list[Label]) -> list[Label]:
    """A correction moves a few outputs, which matter only to the intents near them."""
    if after.trained is not before.trained or not old:
        return old
    moved = (after.network.output_weight != before.network.output_weight).any(1)
    rivals = after.rivals(np.stack([before.memories[label].cloud.mean for label in old]))
    return list(compress(old, moved[rivals].any(1)))


def collisions(after: Classifier, new: Collection[Label], changes: Collection[Effect]) -> list[Collision]:
    """New intents whose examples lie among another's, or that took much of an old intent's ground."""
    labels = [label for label in after.labels if label.intent]
    clouds = [after.memories[label].cloud for label in labels]
    if not clouds:
        return []
    means, counts = np.stack([cloud.mean for cloud in clouds]), np.array([cloud.count for cloud in clouds])
    width, lengths = after.typical_width, np.vecdot(means, means)
    robbed = {
        (Label(effect.lost_to_skill or "", effect.lost_to_intent), Label(effect.skill, effect.intent))
        for effect in changes
        if effect.change <= -_COLLIDING_LOSS
    }
    found = []
    for index, label in enumerate(labels):
        if label not in new:
            continue
        # Even two samples of one intent have means this far apart, so that much is not a difference.
        chance = width * (1 / counts + 1 / counts[index])
        distances = (lengths + lengths[index] - 2 * (means @ means[index])) / means.shape[1]
        overlaps = np.clip(1 - (distances - 0.7 * chance) / width, 0, 1)
        for place, (other, overlap) in enumerate(zip(labels, overlaps.tolist(), strict=True)):
            is_repeat = other.intent == label.intent or (other in new and place > index)
            least = _COLLIDING_OVERLAP_WHEN_BOTH_NEW if other in new else _COLLIDING_OVERLAP
            if not is_repeat and (overlap >= least or (label, other) in robbed):
                found.append(
                    Collision(
                        label.skill, label.intent or "", other.skill, other.intent or "", round(overlap, 2)
                    )
                )
    return sorted(found, key=lambda collision: -collision.overlap)
