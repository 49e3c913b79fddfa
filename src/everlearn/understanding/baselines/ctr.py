"""CTR (Ke et al., 2021): a capsule for each skill, routing from similar earlier ones, then HAT's units."""

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from everlearn.understanding.headed.gates import GatedUnits, Turn
from everlearn.understanding.headed.method import Headed
from everlearn.understanding.headed.settings import GateSettings


class CtrSettings(GateSettings):
    fixed = GateSettings.fixed | {"capsule_size"}

    capsule_size: PositiveInt = 32


class Capsule(nn.Module):
    """A skill's own features, and its way of drawing on those of earlier skills."""

    def __init__(self, width: int, size: int) -> None:
        super().__init__()
        self.features = nn.Sequential(nn.Linear(width, size), nn.GELU(), nn.Linear(size, size))
        self.vote = nn.Linear(size, size, bias=False)
        self.query, self.key = nn.Linear(size, size), nn.Linear(size, size)
        self.router = nn.Linear(size, 2)
        self.up = nn.Linear(size, width, bias=False)
        nn.init.zeros_(self.up.weight)

    def transferred(self, own: Tensor, earlier: Tensor, turn: Turn) -> Tensor:
        """What earlier capsules add, each by its likeness to this one, if the router lets it through."""
        votes, is_token = self.vote(earlier), turn.is_token[..., None]
        query = (self.query(own).relu() * is_token).amax(-2, keepdim=True)
        likeness = ((self.key(votes) + query).relu() * is_token).amax(-2, keepdim=True)
        choice = self.router(likeness).float()
        if turn.sharpness is None:
            is_open = (choice[..., :1] > choice[..., 1:]).float()
        else:
            is_open = functional.gumbel_softmax(choice, hard=True)[..., :1]
        return (is_open * likeness * votes).sum(0)


class Plugin(nn.Module):
    def __init__(self, width: int, settings: CtrSettings) -> None:
        super().__init__()
        self._shape = width, settings.capsule_size
        self.capsules = nn.ModuleList()
        self.units = GatedUnits(width, settings.units)

    def add_skill(self) -> None:
        self.capsules.append(Capsule(*self._shape))
        self.units.add_skill()

    def forward(self, hidden: Tensor, turn: Turn) -> Tensor:
        *earlier, own = list(self.capsules)[: turn.place + 1]
        assert isinstance(own, Capsule)
        # Later skills draw on a capsule, so it learns only while it is the last.
        shared = _features(own, hidden, learns=own is self.capsules[-1])
        if earlier:
            others = torch.stack([_features(capsule, hidden, learns=False) for capsule in earlier])
            shared = shared + own.transferred(shared, others, turn)
        return self.units(hidden + own.up(shared), turn)


def _features(capsule: nn.Module, hidden: Tensor, *, learns: bool) -> Tensor:
    """Squashed to a length below 1."""
    network = capsule.get_submodule("features")
    weights = {name: weight if learns else weight.detach() for name, weight in network.named_parameters()}
    vectors = torch.func.functional_call(network, weights, hidden).float()
    length = vectors.norm(dim=-1, keepdim=True)
    return vectors * length / (1 + length.square())


class Ctr(Headed):
    settings_type = CtrSettings

    def plugin(self, width: int) -> nn.Module:
        return Plugin(width, self.settings)
