"""Next-token losses, with logits only where a loss needs them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from everlearn.training.hardware import sent
from everlearn.training.loop import within_budget
from everlearn.understanding.language.model import LanguageModel, States, Tokens
from everlearn.understanding.language.prompts import Sentence
from everlearn.understanding.language.settings import SolverSettings

_TOKENS_TO_SCORE_AT_ONCE = 1024


@dataclass(frozen=True)
class Softmax:
    """The output layer over some tokens, each of which may stand for several."""

    weight: Tensor
    bias: Tensor | None
    columns: Tensor | None = None
    """For each token of the vocabulary, its column, if the layer is not whole."""

    def log_probabilities(self, hidden: Tensor) -> Tensor:
        return functional.linear(hidden, self.weight, self.bias).float().log_softmax(-1)


class Vocabulary:
    """The tokens to normalise over while training.

    With `negatives`, those are the lesson's own tokens and a fresh sample of the others, weighted
    to stand for them all. That estimates the full softmax, which inference still uses.
    """

    def __init__(self, size: int, used: Sequence[Tokens], negatives: int) -> None:
        is_used = np.zeros(size, bool)
        is_used[np.concatenate(used).clip(min=0)] = True
        self._used, self._others = (torch.as_tensor(np.flatnonzero(m)) for m in (is_used, ~is_used))
        self._negatives = negatives if negatives < len(self._others) else 0

    def draw(self, *models: LanguageModel) -> list[Softmax]:
        """The output layer of each model, over one and the same draw of tokens."""
        if not self._negatives:
            return [Softmax(model.head.weight, model.head.bias) for model in models]
        sampled = self._others[torch.randperm(len(self._others))[: self._negatives]]
        tokens = sent(torch.cat([self._used, sampled]), models[0].device)
        correction = torch.zeros(len(tokens), device=tokens.device)
        correction[len(self._used) :] = math.log(len(self._others) / self._negatives)
        columns = tokens.new_zeros(len(self._used) + len(self._others))
        columns[tokens] = torch.arange(len(tokens), device=tokens.device)
        return [
            Softmax(
                head.weight[tokens], correction + (0 if head.bias is None else head.bias[tokens]), columns
            )
            for head in (model.head for model in models)
        ]


@dataclass(frozen=True)
class Teaching:
    """A teacher's reading of the last sequences of a batch, and the share of their loss that it gets."""

    states: States
    softmax: Softmax
    share: float


def mean_over(span: tuple[int, int], length: int) -> np.ndarray:
    """Weights that average the loss of the tokens in a span of a sequence of `length` tokens."""
    start, end = max(span[0], 1), span[1]
    weights = np.zeros(length - 1, np.float32)
    weights[start - 1 : end - 1] = 1 / (end - start)
    return weights


def solver_weights(sentence: Sentence, settings: SolverSettings) -> np.ndarray:
    """The weight of each token in L_LM: the whole sentence, and the answer again."""
    is_word = np.array(sentence.tokens[1:]) >= 0
    whole = (is_word / is_word.sum()).astype(np.float32)
    return settings.sentence_weight * whole + settings.answer_weight * answer_weights(sentence)


def answer_weights(sentence: Sentence) -> np.ndarray:
    return mean_over((sentence.answer_start, len(sentence.tokens)), len(sentence.tokens))


def whole_answer(sentence: Sentence) -> np.ndarray:
    """Weights that add up the loss of the answer's tokens."""
    return np.sign(answer_weights(sentence))


def token_losses(
    states: States,
    softmax: Softmax,
    sequences: Sequence[Tokens],
    wanted: np.ndarray,
    teaching: Teaching | None,
) -> Tensor:
    """The loss of each wanted token. `states` reads each sequence but for its last token.

    `wanted` indexes the tokens of all sequences in a row, less the first of each.
    """
    device = states.hidden.device
    nodes, rows = np.unique(np.concatenate(states.paths)[wanted], return_inverse=True)
    log_probabilities = softmax.log_probabilities(states.at(nodes))
    targets = sent(np.concatenate([sequence[1:] for sequence in sequences])[wanted], device)
    if softmax.columns is not None:
        targets = softmax.columns[targets]
    losses = -log_probabilities[sent(rows, device), targets]
    if teaching is None:
        return losses

    teacher_nodes = np.concatenate(teaching.states.paths)
    first_taught = sum(map(len, states.paths)) - len(teacher_nodes)
    split = int(np.searchsorted(wanted, first_taught))
    # Tokens at one node have one history, so the teacher need be asked only once for each node.
    taught, first, back = np.unique(rows[split:], return_index=True, return_inverse=True)
    with torch.no_grad():
        hidden = teaching.states.at(teacher_nodes[wanted[split:][first] - first_taught])
        soft_targets = teaching.softmax.log_probabilities(hidden).exp()
    student = log_probabilities.index_select(0, sent(taught, device))
    distilled = -(soft_targets * student).sum(-1)[sent(back, device)]
    return torch.cat([losses[:split], torch.lerp(losses[split:], distilled, teaching.share)])


def weighted_loss(
    states: States,
    softmax: Softmax,
    sequences: Sequence[Tokens],
    weights: Sequence[np.ndarray],
    teaching: Teaching | None = None,
) -> Tensor:
    """The sum over tokens of weight times loss. `weights[i][k]` is for token k + 1 of sequence i."""
    flat = np.concatenate(weights)
    wanted = np.flatnonzero(flat)
    losses = token_losses(states, softmax, sequences, wanted, teaching)
    return (losses * sent(flat[wanted], losses.device)).sum()


def log_likelihoods(
    model: LanguageModel, sentences: Sequence[Sentence], weigh: Callable[[Sentence], np.ndarray]
) -> list[float]:
    """For each sentence, the weighted sum of its tokens' log-probabilities under the full softmax."""
    softmax, sums = Softmax(model.head.weight, model.head.bias), []
    for part in within_budget(sentences, lambda sentence: len(sentence.tokens), _TOKENS_TO_SCORE_AT_ONCE):
        weights = list(map(weigh, part))
        sequences, weighted = [sentence.tokens for sentence in part], np.concatenate(weights)
        states, wanted = model.read([tokens[:-1] for tokens in sequences]), np.flatnonzero(weighted)
        weighted[wanted] *= token_losses(states, softmax, sequences, wanted, None).cpu().numpy()
        sums += [-float(own.sum()) for own in np.split(weighted, np.cumsum(list(map(len, weights)))[:-1])]
    return sums
