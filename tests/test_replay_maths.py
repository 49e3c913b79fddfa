import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from everlearn.training.small_network import Network, Schedule, Trainer, softmax
from everlearn.understanding.feature_replay.cloud import Cloud, Noise
from everlearn.understanding.feature_replay.mixtures import with_words


def rows(count, seed=0):
    return np.random.default_rng(seed).standard_normal((count, 40), np.float32) * 3 + 1


def assert_describes(cloud, points):
    assert cloud.count == len(points)
    np.testing.assert_allclose(cloud.mean, points.mean(0), atol=1e-4)
    np.testing.assert_allclose(cloud.variance, points.var(0), atol=1e-2)
    np.testing.assert_allclose(cloud.factors.T @ cloud.factors, np.cov(points.T, bias=True), atol=0.1)


@given(st.integers(1, 12), st.integers(1, 12), st.integers(0, 100))
def test_merging_and_taking_back_give_the_gaussian_of_the_rows(first, second, seed):
    points = rows(first + second, seed)
    merged = Cloud.of(points[:first]).merged(Cloud.of(points[first:]))
    assert_describes(merged, points)
    if len(points) > 2:
        assert_describes(merged.without(points[0]), points[1:])


def test_draws_have_the_mean_and_variance_of_more_rows_than_directions():
    points = rows(500)
    draws = Noise(np.random.default_rng(0), 40).draws([Cloud.of(points, rank=4)], [20_000])
    np.testing.assert_allclose(draws.mean(0), points.mean(0), atol=0.15)
    np.testing.assert_allclose(draws.var(0), points.var(0), rtol=0.1)


def test_distance_is_mahalanobis_with_a_floor():
    points, row = rows(6), rows(1, seed=1)[0]
    offset, covariance = row - points.mean(0), np.cov(points.T, bias=True) + 2 * np.eye(40)
    expected = 2 * offset @ np.linalg.solve(covariance, offset) / 40
    assert Cloud.of(points).distance(row, floor=2) == pytest.approx(expected, rel=1e-2)


def test_a_tags_mixture_stays_bounded_and_keeps_its_weight():
    random, parts = np.random.default_rng(0), []
    for _ in range(12):
        parts = with_words(parts, random.integers(-50, 50, (100, 20), np.int8), np.ones(100, int), random)
    assert len(parts) == 8
    assert sum(cloud.count for _, cloud in parts) == 1200


def test_the_trainer_is_pytorchs_adam():
    random, batch, targets = np.random.default_rng(0), rows(16), np.arange(16) % 3
    network = Network.new(40, 8, random).grown_to(3, random)
    weights = [torch.tensor(array, requires_grad=True) for array in network.arrays().values()]
    optimizer = torch.optim.Adam(weights, betas=(0.9, 0.99))
    trainer = Trainer(network, Schedule(steps=4, batch_size=16, learning_rate=0.01), 0, random)
    for rate in (0.01, 0.0075, 0.005, 0.0025):
        trainer.step(batch.copy(), lambda logits: softmax(logits) - np.eye(3, dtype=np.float32)[targets])
        hidden = torch.nn.functional.linear(torch.tensor(batch), *weights[:2]).relu()
        optimizer.param_groups[0]["lr"] = rate
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(
            torch.nn.functional.linear(hidden, *weights[2:]), torch.tensor(targets)
        ).backward()
        optimizer.step()
    for ours, theirs in zip(network.arrays().values(), weights, strict=True):
        np.testing.assert_allclose(ours, theirs.detach(), atol=2e-4)
