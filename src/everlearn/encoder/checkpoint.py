"""The weights of a BERT-like encoder, read from safetensors under one set of names."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open

from everlearn.errors import ModelError

_BERT_LAYER = {
    "query": "encoder.layer.{}.attention.self.query",
    "key": "encoder.layer.{}.attention.self.key",
    "value": "encoder.layer.{}.attention.self.value",
    "mix": "encoder.layer.{}.attention.output.dense",
    "mix_norm": "encoder.layer.{}.attention.output.LayerNorm",
    "up": "encoder.layer.{}.intermediate.dense",
    "down": "encoder.layer.{}.output.dense",
    "down_norm": "encoder.layer.{}.output.LayerNorm",
}
_MPNET_LAYER = _BERT_LAYER | {
    "query": "encoder.layer.{}.attention.attn.q",
    "key": "encoder.layer.{}.attention.attn.k",
    "value": "encoder.layer.{}.attention.attn.v",
    "mix": "encoder.layer.{}.attention.attn.o",
    "mix_norm": "encoder.layer.{}.attention.LayerNorm",
}
_DISTILBERT_LAYER = {
    "query": "transformer.layer.{}.attention.q_lin",
    "key": "transformer.layer.{}.attention.k_lin",
    "value": "transformer.layer.{}.attention.v_lin",
    "mix": "transformer.layer.{}.attention.out_lin",
    "mix_norm": "transformer.layer.{}.sa_layer_norm",
    "up": "transformer.layer.{}.ffn.lin1",
    "down": "transformer.layer.{}.ffn.lin2",
    "down_norm": "transformer.layer.{}.output_layer_norm",
}


@dataclass(frozen=True)
class _Family:
    prefix: str
    layer_names: dict[str, str]
    first_position: int = 0


_FAMILIES = {
    "bert": _Family("bert.", _BERT_LAYER),
    "camembert": _Family("roberta.", _BERT_LAYER, first_position=2),
    "distilbert": _Family("distilbert.", _DISTILBERT_LAYER),
    "mpnet": _Family("mpnet.", _MPNET_LAYER, first_position=2),
    "roberta": _Family("roberta.", _BERT_LAYER, first_position=2),
    "xlm-roberta": _Family("roberta.", _BERT_LAYER, first_position=2),
}


class Checkpoint:
    def __init__(self, folder: Path, name: str) -> None:
        self._name = name
        try:
            config = json.loads((folder / "config.json").read_bytes())
            activation = config.get("hidden_act") or config.get("activation")
            if config.get("model_type") not in _FAMILIES or activation != "gelu":
                raise self.unusable(f"it is a {config.get('model_type')} model with activation {activation}")
            files = [safe_open(path, "numpy") for path in sorted(folder.glob("*.safetensors"))]
        except (OSError, ValueError, SafetensorError) as error:
            raise self.unusable(error) from error
        self._family = _FAMILIES[config["model_type"]]
        self._stored = {self._usual_name(key): (file, key) for file in files for key in file.keys()}  # noqa: SIM118
        self.layers: int = config.get("num_hidden_layers") or config["n_layers"]
        self.heads: int = config.get("num_attention_heads") or config["n_heads"]
        self.epsilon: float = config.get("layer_norm_eps", 1e-12)

    def unusable(self, cause: object) -> ModelError:
        return ModelError(
            f"{self._name} cannot be the encoder: {cause}. Give a {', '.join(_FAMILIES)} model with "
            "safetensors weights and a tokenizer.json, such as sentence-transformers/all-MiniLM-L6-v2."
        )

    def _usual_name(self, key: str) -> str:
        return key.removeprefix(self._family.prefix).replace(".gamma", ".weight").replace(".beta", ".bias")

    def _array(self, name: str) -> np.ndarray:
        try:
            file, key = self._stored[name]
            return file.get_tensor(key).astype(np.float32, copy=False)
        except (KeyError, TypeError) as error:
            raise self.unusable(f"{name} is missing, or is not float32 or float16") from error

    def _pair(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        return self._array(f"{name}.weight"), self._array(f"{name}.bias")

    def layer(self, index: int, part: str) -> tuple[np.ndarray, np.ndarray]:
        return self._pair(self._family.layer_names[part].format(index))

    def embedding_norm(self) -> tuple[np.ndarray, np.ndarray]:
        return self._pair("embeddings.LayerNorm")

    def token_table(self) -> np.ndarray:
        return self._array("embeddings.word_embeddings.weight")

    def position_table(self) -> np.ndarray:
        """With the first segment's embedding added in, since every token has that segment."""
        table = self._array("embeddings.position_embeddings.weight")[self._family.first_position :]
        segments = "embeddings.token_type_embeddings.weight"
        return table + self._array(segments)[0] if segments in self._stored else table

    def attention_bias(self, length: int) -> np.ndarray | None:
        """MPNet's bias for each head, query and key: 8 exact distances a side, then 8 logarithmic ones."""
        name = "encoder.relative_attention_bias.weight"
        if name not in self._stored:
            return None
        ahead = np.arange(length)[None, :] - np.arange(length)[:, None]
        distance = np.abs(ahead)
        far = 8 + (2 * np.log2(np.maximum(distance, 8) / 8)).astype(int)
        buckets = 16 * (ahead > 0) + np.where(distance < 8, distance, np.minimum(far, 15))
        return self._array(name)[buckets].transpose(2, 0, 1)[None]
