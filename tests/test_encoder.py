import selectors
import socket

import huggingface_hub
import numpy as np
import pytest
import torch
import transformers

from everlearn import Bot, ModelError
from everlearn.encoder import Encoder
from everlearn.pretrained import Pretrained
from tests.toys import CARDS, save_encoder


@pytest.mark.parametrize("family", ["bert", "camembert", "distilbert", "mpnet", "roberta", "xlm-roberta"])
def test_every_layer_matches_transformers(tmp_path, family):
    folder = save_encoder(tmp_path, family)
    text = "please freeze my card and fly to New York " * 5
    tokens = transformers.PreTrainedTokenizerFast.from_pretrained(folder)(text, return_tensors="pt").input_ids
    with torch.no_grad():
        output = transformers.AutoModel.from_pretrained(folder)(tokens, output_hidden_states=True)
    states = Encoder(Pretrained.find(str(folder))).read(text).states
    assert np.abs(states - torch.cat(output.hidden_states).numpy()).mean() < 0.02  # The price of int8.


def test_a_model_that_is_no_encoder_is_refused(tmp_path, tiny_gpt):
    with pytest.raises(ModelError, match="cannot be the encoder: it is a gpt2 model"):
        Bot(tmp_path / "bot").learn(CARDS, model=tiny_gpt)
    with pytest.raises(ModelError, match="not a causal language model"):
        Bot(tmp_path / "bot").learn(CARDS, method="pcll", model=save_encoder(tmp_path / "bert", "bert"))


def test_a_timeout_of_years_still_ends_in_a_clear_error(monkeypatch, tmp_path):
    def download(*_, **options):
        with selectors.DefaultSelector() as selector, socket.socket(type=socket.SOCK_DGRAM) as writable:
            selector.register(writable, selectors.EVENT_WRITE)
            selector.select(huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT)  # As httpcore2 does to connect.
        raise OSError("The hub is down.")

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_ETAG_TIMEOUT", 1_500_000_000)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    with pytest.raises(ModelError, match="The hub is down"):
        Bot(tmp_path).learn(CARDS)
