"""One training loop for every PyTorch method, and a small NumPy network for the default ones."""

import os

# PyTorch reads this at its first allocation. With huge pages, a step on Linux spends
# far less time faulting in its activations. Other systems ignore it.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
