"""A causal language model as a solver: what PCLL and its generative baselines share."""
