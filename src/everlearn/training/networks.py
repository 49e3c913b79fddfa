"""Loading a Transformers model, adding to its layers, and storing the weights that it learns."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from everlearn.errors import ModelError, import_extra
from everlearn.pretrained import Pretrained


def load_pretrained(model: Pretrained, auto_class: Any, kind: str, example: str) -> tuple[Any, Any, set[str]]:
    """The model, its tokenizer, and the names of the weights that its files lack."""
    transformers = import_extra("transformers", "papers")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    folder = model.folder()
    try:
        network, loading = auto_class.from_pretrained(
            folder,
            dtype=torch.float32,
            # On short masked rows of ever new lengths, the fused kernels are up to four times slower on a
            # CPU, and ten times on a GPU. They also keep no attention weights.
            attn_implementation="eager",
            use_safetensors=True,
            trust_remote_code=False,
            output_loading_info=True,
        )
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise ModelError(
            f"{model.id} does not load as {kind} ({str(error).splitlines()[0]}). Try {example}."
        ) from error
    return network, tokenizer, set(loading["missing_keys"])


def plug_in(model: Any, change: Callable[[int, Tensor], Tensor]) -> int:
    """Pass each layer's number and output through `change`, and return how many layers there are."""
    depth = model.config.num_hidden_layers
    stacks = (part for part in model.modules() if isinstance(part, nn.ModuleList) and len(part) == depth)
    if (layers := next(stacks, None)) is None:
        raise ModelError("This model has no plain stack of layers to add to. Choose another --model.")
    for number, layer in enumerate(layers):

        def changed(layer: nn.Module, inputs: Any, output: Any, number: int = number) -> Any:
            if isinstance(output, Tensor):
                return change(number, output)
            return (change(number, output[0]), *output[1:])

        layer.register_forward_hook(changed)
    return depth


def padded(sequences: Sequence[Sequence[int]], device: torch.device) -> tuple[Tensor, Tensor]:
    """The tokens, and which of them are real."""
    tokens = nn.utils.rnn.pad_sequence(list(map(torch.tensor, sequences)), True, -1).to(device)
    return tokens.clamp(min=0), tokens >= 0


def learned_weights(network: nn.Module) -> dict[str, nn.Parameter]:
    return {name: weight for name, weight in network.named_parameters() if weight.requires_grad}


def as_arrays(tensors: Mapping[str, Tensor]) -> dict[str, Any]:
    return {name: tensor.detach().cpu().numpy() for name, tensor in tensors.items()}


def load_weights(network: nn.Module, arrays: Mapping[str, Any]) -> None:
    for name, weight in learned_weights(network).items():
        weight.data.copy_(torch.from_numpy(arrays[name]))
