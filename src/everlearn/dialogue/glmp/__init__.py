"""GLMP (Wu, Socher and Xiong, 2019), the network under TCDR and its baselines."""

import os

# PyTorch keeps a kernel for each shape of a bfloat16 product. Here shapes seldom come again,
# so its usual 1,024 would only hold a gigabyte.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "64")
os.environ.setdefault("LRU_CACHE_CAPACITY", "32")
