"""The prompt-conditioned VAE, whose decoder is the solver itself."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from everlearn.training.hardware import sent
from everlearn.understanding.language.model import LanguageModel, Offsets, States
from everlearn.understanding.language.prompts import Piece, Sentence
from everlearn.understanding.pcll.settings import PcllSettings

_HIDDEN_UNITS = 128
_LATENT_SCALE = 0.1


@dataclass(frozen=True)
class Gaussian:
    mean: Tensor
    log_variance: Tensor

    def draw(self) -> Tensor:
        return self.mean + (self.log_variance / 2).exp() * torch.randn_like(self.mean)

    def divergence_from(self, prior: Gaussian) -> Tensor:
        """KL(self ‖ prior) for each row."""
        log_ratio = self.log_variance - prior.log_variance
        distance = (self.mean - prior.mean).square() / prior.log_variance.exp()
        return (log_ratio.exp() + distance - 1 - log_ratio).sum(-1) / 2


class Cvae(nn.Module):
    def __init__(self, solver: LanguageModel, settings: PcllSettings) -> None:
        super().__init__()
        width = solver.head.in_features
        self.solver = solver
        self.has_latent = settings.latent_size > 0
        if not self.has_latent:
            return
        self.encoder = None if settings.shared_encoder else light_copy(solver)
        if self.encoder is not None:
            self.encoder.soft = solver.soft
        self.query = nn.Parameter(torch.zeros(width))
        self.prior, self.recognition = (
            nn.Sequential(
                nn.Linear(width, _HIDDEN_UNITS), nn.Tanh(), nn.Linear(_HIDDEN_UNITS, 2 * settings.latent_size)
            )
            for _ in range(2)
        )
        self.projection = nn.Linear(settings.latent_size, solver.causal.get_input_embeddings().embedding_dim)
        self._over_whole_prefix = settings.latent_at == "prefix"

    def encode(self, sentences: Sequence[Sentence], solver_states: States) -> tuple[Gaussian, Gaussian]:
        """q(z | x, skill) and p(z | skill). A shared encoder has read the sentences already."""
        states = solver_states
        if self.encoder is not None:
            states = self.encoder.read([sentence.up_to_postfix for sentence in sentences])
        posterior = self._gaussian(self.recognition, states, [s.utterance_end for s in sentences])
        return posterior, self._gaussian(self.prior, states, [s.prefix_end for s in sentences])

    def draw_from_prior(self, prefix: Piece, count: int) -> Tensor:
        encoder = self.solver if self.encoder is None else self.encoder
        prior = self._gaussian(self.prior, encoder.read([prefix]), [len(prefix)])
        return Gaussian(prior.mean.expand(count, -1), prior.log_variance).draw()

    def offsets(self, latents: Tensor, prefix_ends: Sequence[int]) -> Offsets:
        spans = [(0 if self._over_whole_prefix else end - 1, end) for end in prefix_ends]
        return Offsets(_LATENT_SCALE * self.projection(latents), spans)

    def _gaussian(self, network: nn.Module, states: States, lengths: Sequence[int]) -> Gaussian:
        """Pool the first states of each sequence by attention to one learned query."""
        pooled_over = np.zeros((len(lengths), len(states.hidden)), bool)
        for row, (path, length) in enumerate(zip(states.paths, lengths, strict=True)):
            pooled_over[row, path[:length]] = True
        # A few of GPT-2's dimensions are a hundred times the rest, and would saturate the network.
        hidden = nn.functional.layer_norm(states.hidden, self.query.shape)
        scores = (hidden @ self.query).where(sent(pooled_over, hidden.device), -torch.inf)
        return Gaussian(*network(scores.softmax(-1) @ hidden).float().chunk(2, -1))


def light_copy[Network: nn.Module](network: Network) -> Network:
    """A copy that shares the weights which never change."""
    return copy.deepcopy(network, {id(w): w for w in network.parameters() if not w.requires_grad})
