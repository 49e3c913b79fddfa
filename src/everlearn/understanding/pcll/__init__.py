"""PCLL (Zhao et al., 2022): the solver writes its own practice examples for old skills."""
