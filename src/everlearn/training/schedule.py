"""The learning rate over a training: a linear warm-up, then a linear decay."""

_WARMUP_SHARE = 0.1


def rate_factor(step: int, count: int) -> float:
    """The share of the peak rate at a step, counted from 0."""
    warmup = max(1, round(_WARMUP_SHARE * count))
    return min((step + 1) / warmup, (count - step) / (count - warmup + 1))
