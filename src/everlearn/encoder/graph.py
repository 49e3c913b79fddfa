"""An encoder's layers as an ONNX graph of ONNX Runtime's fused int8 operators.

Building it from the weights takes about a second and no PyTorch.
"""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from everlearn.encoder.checkpoint import Checkpoint

_FUSED = "com.microsoft"
# Seven bits: with eight, products saturate on CPUs without VNNI, and features would differ by machine.
_LARGEST_WEIGHT = 63


class _Builder:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def add(
        self, operator: str, *inputs: str | np.ndarray, outputs: int = 1, **attributes: object
    ) -> list[str]:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        results = [f"node{len(self.nodes)}_{index}" for index in range(outputs)]
        self.nodes.append(helper.make_node(operator, names, results, **attributes))  # type: ignore[arg-type]
        return results

    def linear(self, states: str, weight: np.ndarray, bias: np.ndarray) -> str:
        scale = np.maximum(np.abs(weight).max(1), 1e-12) / _LARGEST_WEIGHT
        quantised = np.rint(weight.T / scale).astype(np.int8)
        return self.add("DynamicQuantizeMatMul", states, quantised, scale, "", bias, domain=_FUSED)[0]

    def _constant(self, value: np.ndarray) -> str:
        self.constants.append(numpy_helper.from_array(value, f"constant{len(self.constants)}"))
        return self.constants[-1].name


def build_graph(checkpoint: Checkpoint, biased: bool) -> bytes:
    """From `embeddings` (1, tokens, width) to `states` (layers, tokens, width). Layer 0 is the input's."""
    graph, epsilon = _Builder(), checkpoint.epsilon
    (states,) = graph.add("LayerNormalization", "embeddings", *checkpoint.embedding_norm(), epsilon=epsilon)
    by_layer = [states]

    def add_and_normalise(update: str, index: int, norm: str) -> str:
        # The fused SkipLayerNormalization is several times slower on a CPU than these two.
        (total,) = graph.add("Add", update, states)
        return graph.add("LayerNormalization", total, *checkpoint.layer(index, norm), epsilon=epsilon)[0]

    for index in range(checkpoint.layers):
        projections = (checkpoint.layer(index, part) for part in ("query", "key", "value"))
        joined = graph.linear(states, *map(np.concatenate, zip(*projections, strict=True)))
        inputs = graph.add("Split", joined, outputs=3, axis=2) + (["", "", "bias"] if biased else [])
        (attended,) = graph.add("MultiHeadAttention", *inputs, num_heads=checkpoint.heads, domain=_FUSED)
        states = add_and_normalise(graph.linear(attended, *checkpoint.layer(index, "mix")), index, "mix_norm")
        (raised,) = graph.add("Gelu", graph.linear(states, *checkpoint.layer(index, "up")), domain=_FUSED)
        states = add_and_normalise(graph.linear(raised, *checkpoint.layer(index, "down")), index, "down_norm")
        by_layer.append(states)
    graph.nodes.append(helper.make_node("Concat", by_layer, ["states"], axis=0))

    def floats(*names: str) -> list[onnx.ValueInfoProto]:
        return [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in names]

    arguments = floats("embeddings", "bias") if biased else floats("embeddings")
    model = helper.make_model(
        helper.make_graph(graph.nodes, "encoder", arguments, floats("states"), graph.constants),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)],
        ir_version=8,
    )
    return model.SerializeToString()
