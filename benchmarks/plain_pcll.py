"""PCLL's loss the plain way: padded batches, full logits at every position, float32.

It is the yardstick of the speed benchmark, and the tests' reference for the tuned path.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.distributions import Normal, kl_divergence
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from everlearn.understanding.language.prompts import Sentence
from everlearn.understanding.pcll.cvae import Cvae
from everlearn.understanding.pcll.settings import PcllSettings


def plain_loss(
    student: Cvae,
    teacher: Cvae | None,
    real: Sequence[Sentence],
    pseudo: Sequence[Sentence],
    beta: float,
    settings: PcllSettings,
) -> Tensor:
    """The sum of the sentences' losses."""
    sentences, device = [*real, *pseudo], student.solver.device

    def padded(sequences: list[tuple[int, ...]]) -> Tensor:
        return pad_sequence([torch.tensor(tokens) for tokens in sequences], batch_first=True).to(device)

    whole, utterances = padded([s.tokens for s in sentences]), padded([s.up_to_postfix for s in sentences])
    places = [(s.prefix_end, s.utterance_end, s.answer_start, len(s.tokens)) for s in sentences]
    prefix_end, utterance_end, answer_start, end = torch.tensor(places, device=device).T[..., None]
    cued = [s.tokens[: s.prefix_end - 1] + s.cue + s.up_to_postfix[s.prefix_end - 1 :] for s in sentences]
    cue = torch.tensor([[len(s.cue)] for s in sentences], device=device)
    written = padded(cued)
    in_utterance, in_written = (torch.arange(t.shape[1], device=device) for t in (utterances, written))

    def logits(network: Cvae, tokens: Tensor, length: Tensor, latents: Tensor | None, rows: slice) -> Tensor:
        embeddings = network.solver.embed(tokens)
        if latents is not None:
            first = 0 if settings.latent_at == "prefix" else prefix_end + cue - 1
            where = (in_written >= first) & (in_written < prefix_end + cue)
            embeddings = embeddings + where[..., None] * 0.1 * network.projection(latents)[:, None]
        mask = torch.arange(tokens.shape[1], device=device) < length
        output = network.solver.causal(
            inputs_embeds=embeddings[rows], attention_mask=mask[rows], use_cache=False
        )
        return output.logits

    def token_losses(tokens: Tensor, length: Tensor, latents: Tensor | None = None) -> Tensor:
        """Column k is the loss of token k."""
        scores = logits(student, tokens, length, latents, slice(None))
        losses = functional.cross_entropy(
            scores.flatten(0, 1), tokens.roll(-1, 1).flatten(), reduction="none"
        )
        losses = losses.view_as(tokens)
        if teacher is not None and pseudo:
            rows = slice(len(real), None)
            with torch.no_grad():
                soft = logits(teacher, tokens, length, latents, rows).softmax(-1)
            distilled = -(soft * scores[rows].log_softmax(-1)).sum(-1)
            blended = settings.alpha * distilled + (1 - settings.alpha) * losses[rows]
            losses = torch.cat([losses[: len(real)], blended])
        return losses.roll(1, 1)

    def mean(losses: Tensor, start: Tensor | int, stop: Tensor) -> Tensor:
        columns = torch.arange(losses.shape[1], device=device)
        inside = (columns >= start) & (columns < stop)
        return (losses * inside).sum(1) / inside.sum(1)

    losses = token_losses(whole, end)
    solving = settings.sentence_weight * mean(losses, 1, end)
    solving = solving + settings.answer_weight * mean(losses, answer_start, end)

    encoder = student.solver if student.encoder is None else student.encoder
    states = encoder.causal.base_model(
        utterances, attention_mask=in_utterance < utterance_end, use_cache=False
    )
    hidden = functional.layer_norm(states.last_hidden_state, student.query.shape)

    def gaussian(network: torch.nn.Module, stop: Tensor) -> Normal:
        attention = (hidden @ student.query).masked_fill(in_utterance >= stop, -torch.inf).softmax(1)
        centre, log_variance = network((attention[..., None] * hidden).sum(1)).chunk(2, -1)
        return Normal(centre, (log_variance / 2).exp())

    posterior, prior = gaussian(student.recognition, utterance_end), gaussian(student.prior, prefix_end)
    reconstructing = mean(
        token_losses(written, utterance_end + cue, posterior.rsample()), prefix_end + cue, utterance_end + cue
    )
    divergence = kl_divergence(posterior, prior).sum(1)
    return (solving + reconstructing + settings.kl_weight * beta * divergence).sum()
