"""The features of a BERT that is fine-tuned to tell a stream's skills apart."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
import torch
import transformers
from torch import Tensor, nn

from everlearn.pretrained import Pretrained
from everlearn.progress import Progress
from everlearn.training.hardware import Hardware, seeded
from everlearn.training.loop import shuffled_batches, train
from everlearn.training.networks import load_pretrained, padded

_BATCH_SIZE = 16
_EPOCHS = 2
_LEARNING_RATE = 1e-4
_MAX_TOKENS = 64


def skill_features(
    model: str, texts_by_skill: Mapping[str, Sequence[str]], progress: Progress
) -> Callable[[Sequence[str]], np.ndarray]:
    hardware, example = Hardware.choose(), "google-bert/bert-base-uncased"
    encoder, tokenizer, _ = load_pretrained(
        Pretrained.find(model), transformers.AutoModel, "an encoder", example
    )

    def features(texts: Sequence[str]) -> Tensor:
        ids = tokenizer(list(texts), truncation=True, max_length=_MAX_TOKENS)["input_ids"]
        tokens, is_token = padded(ids, hardware.device)
        return encoder(tokens, attention_mask=is_token).last_hidden_state[:, 0]

    def loss(batch: Sequence[tuple[str, int]]) -> Tensor:
        texts, skills = zip(*batch, strict=True)
        return nn.functional.cross_entropy(
            head(features(texts)), torch.tensor(skills, device=hardware.device)
        )

    rows = [(text, number) for number, texts in enumerate(texts_by_skill.values()) for text in texts]
    with seeded(0):
        head = nn.Linear(encoder.config.hidden_size, len(texts_by_skill))
        train(
            list(nn.ModuleList([encoder, head]).to(hardware.device).parameters()),
            ([partial(loss, batch)] for batch in shuffled_batches(rows, _BATCH_SIZE)),
            count=_EPOCHS * -(-len(rows) // _BATCH_SIZE),
            learning_rate=_LEARNING_RATE,
            hardware=hardware,
            progress=progress,
        )
    encoder.requires_grad_(False)
    return lambda texts: features(texts).cpu().numpy()
