"""A network of one hidden layer in NumPy, because importing PyTorch takes longer than training it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from everlearn.training.schedule import rate_factor

_BETAS = (0.9, 0.99)


def softmax(logits: np.ndarray) -> np.ndarray:
    exponentials = np.exp(logits - logits.max(-1, keepdims=True))
    return exponentials / exponentials.sum(-1, keepdims=True)


@dataclass
class Network:
    hidden_weight: np.ndarray
    hidden_bias: np.ndarray
    output_weight: np.ndarray
    output_bias: np.ndarray

    @classmethod
    def new(cls, inputs: int, hidden: int, random: np.random.Generator) -> Network:
        weight = random.standard_normal((hidden, inputs), np.float32) * (3 * inputs) ** -0.5
        return cls(weight, *(np.zeros(shape, np.float32) for shape in (hidden, (0, hidden), 0)))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Network:
        return cls(**arrays)

    def arrays(self) -> dict[str, np.ndarray]:
        return dict(vars(self))

    def grown_to(self, outputs: int, random: np.random.Generator) -> Network:
        """A copy, with new outputs after the old."""
        count, hidden = outputs - len(self.output_bias), len(self.hidden_bias)
        fresh = random.standard_normal((count, hidden), np.float32) * (3 * hidden) ** -0.5
        weight, bias = np.vstack([self.output_weight, fresh]), np.pad(self.output_bias, (0, count))
        return Network(self.hidden_weight.copy(), self.hidden_bias.copy(), weight, bias)

    def keeping(self, outputs: Sequence[int]) -> Network:
        rows = list(outputs)
        return Network(self.hidden_weight, self.hidden_bias, self.output_weight[rows], self.output_bias[rows])

    def output(self, number: int) -> np.ndarray:
        """Its weights, and then its bias."""
        return np.append(self.output_weight[number], self.output_bias[number])

    def with_outputs(self, outputs: Mapping[int, np.ndarray]) -> Network:
        weight, bias = self.output_weight.copy(), self.output_bias.copy()
        for number, output in outputs.items():
            weight[number], bias[number] = output[:-1], output[-1]
        return Network(self.hidden_weight, self.hidden_bias, weight, bias)

    def hidden(self, rows: np.ndarray) -> np.ndarray:
        return np.maximum(rows @ self.hidden_weight.T + self.hidden_bias, 0)

    def logits(self, rows: np.ndarray) -> np.ndarray:
        return self.outputs(self.hidden(rows))

    def outputs(self, hidden: np.ndarray) -> np.ndarray:
        return hidden @ self.output_weight.T + self.output_bias


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch_size: int
    learning_rate: float


class Trainer:
    """Adam with warm-up and linear decay, and dropout on the inputs. It changes the network in place:
    all of it, or only its first `moving` outputs."""

    def __init__(
        self,
        network: Network,
        schedule: Schedule,
        dropout: float,
        random: np.random.Generator,
        moving: int | None = None,
    ) -> None:
        self._network, self._schedule, self._random, self._moving = network, schedule, random, moving
        self._weights = [network.output_weight[:moving], network.output_bias[:moving]]
        if moving is None:
            self._weights += [network.hidden_weight, network.hidden_bias]
        self._moments = [(np.zeros_like(weight), np.zeros_like(weight)) for weight in self._weights]
        self._step = 0
        # Each step's mask is a different window on one long draw.
        size = 2 * schedule.batch_size * network.hidden_weight.shape[1]
        self._masks = (random.random(size, np.float32) >= dropout) / np.float32(1 - dropout)

    def step(self, rows: np.ndarray, error: Callable[[np.ndarray], np.ndarray]) -> None:
        """`error` maps logits to the loss's gradient for them. `rows` is overwritten."""
        network = self._network
        start = self._random.integers(len(self._masks) - rows.size)
        rows *= self._masks[start : start + rows.size].reshape(rows.shape)
        hidden = network.hidden(rows)
        at_output = error(network.outputs(hidden))[:, : self._moving] / np.float32(len(rows))
        gradients = [at_output.T @ hidden, at_output.sum(0)]
        if self._moving is None:
            at_hidden = (at_output @ network.output_weight) * (hidden > 0)
            gradients += [at_hidden.T @ rows, at_hidden.sum(0)]
        self._update(gradients)

    def _update(self, gradients: list[np.ndarray]) -> None:
        self._step += 1
        step = self._step
        rate = self._schedule.learning_rate * rate_factor(step - 1, self._schedule.steps)
        # The moments are kept as plain sums, and their scales folded into the rate, to save passes.
        first, second = ((1 - beta) / (1 - beta**step) for beta in _BETAS)
        for weight, gradient, (total, squares) in zip(self._weights, gradients, self._moments, strict=True):
            total *= _BETAS[0]
            total += gradient
            np.square(gradient, out=gradient)
            squares *= _BETAS[1]
            squares += gradient
            np.sqrt(squares, out=gradient)
            gradient += 1e-6
            np.divide(total, gradient, out=gradient)
            gradient *= rate * first / second**0.5
            weight -= gradient
