"""HAT (Serrà et al., 2018) on BERT: gated units after each layer, which freeze once a skill uses them."""

from torch import nn

from everlearn.understanding.headed.gates import GatedUnits
from everlearn.understanding.headed.method import Headed


class Hat(Headed):
    def plugin(self, width: int) -> nn.Module:
        return GatedUnits(width, self.settings.units)
