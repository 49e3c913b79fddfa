"""Which device and number format to compute with."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

import torch

Precision = Literal["auto", "float32", "bfloat16"]


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    bfloat16: bool

    @classmethod
    def choose(cls, precision: Precision = "auto") -> Hardware:
        if torch.cuda.is_available():
            device, native = torch.device("cuda"), torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            # Without these instructions, bfloat16 is emulated and a hundred times slower.
            features = torch.cpu.get_capabilities()
            device, native = torch.device("cpu"), features.get("avx512_bf16") or features.get("amx_bf16")
        return cls(device, bool(native) if precision == "auto" else precision == "bfloat16")

    def mixed_precision(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16)


def sent(values: Any, device: torch.device) -> torch.Tensor:
    """Numbers as a tensor on a device. A plain copy would wait for all the work that a GPU has queued."""
    return torch.as_tensor(values).to(device, non_blocking=True)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Make PyTorch's draws repeatable, and leave the caller's own random state as it was."""
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        yield
