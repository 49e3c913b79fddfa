"""experts as a method."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from everlearn.catalog import Edit
from everlearn.dialogue import Responder, renamed
from everlearn.dialogue.experts.context import meaning
from everlearn.dialogue.experts.expert import Expert, taught
from everlearn.dialogue.experts.settings import ExpertSettings
from everlearn.dialogue.history import warn_if_cut
from everlearn.dialogue.router import Router
from everlearn.dialogues import Dialogue, Reply
from everlearn.encoder import Encoder
from everlearn.encoder.cache import RECIPE
from everlearn.errors import BotError
from everlearn.method import Material, State
from everlearn.pretrained import Pretrained

# Stored vectors cannot be made again, so any change to how they are made needs a new number here.
_RECIPE = {"encoder": RECIPE, "features": 1}


class Experts(Responder):
    """Stores the bot's own replies less their values, the values that came up, and a vector for each turn."""

    settings_type = ExpertSettings
    default_model = "sentence-transformers/all-MiniLM-L6-v2"

    def __init__(self, model: Pretrained | None, settings: ExpertSettings) -> None:
        assert model is not None
        self._model, self._settings = model, settings
        self._router = Router()
        self._experts: dict[str, Expert] = {}

    @cached_property
    def _encoder(self) -> Encoder:
        return Encoder(self._model)

    def _meanings(self, texts: Sequence[str]) -> list[np.ndarray]:
        return self._encoder.map(meaning, texts)

    def learn(self, material: Material[Dialogue]) -> None:
        for skill, dialogues in material.skills.items():
            warn_if_cut((turn for dialogue in dialogues for turn in dialogue.turns), material.warn)
            self._router.learn(skill, dialogues)
            self._experts[skill] = taught(
                self._experts.get(skill), dialogues, self._meanings, self._settings, material
            )

    def reply(self, dialogues: Sequence[Dialogue], skill: str | None) -> list[Reply]:
        routed = ((dialogue, skill or self._router.route(dialogue)) for dialogue in dialogues)
        fallback = self._settings.fallback
        return [
            Reply(self._experts[name].reply(row, self._meanings) or fallback, name) for row, name in routed
        ]

    def edit(self, edit: Edit) -> None:
        self._router.edit(edit)
        self._experts = renamed(self._experts, edit)

    def state(self) -> State:
        files: dict[str, Any] = {
            "recipe.json": _RECIPE,
            "skills.json": list(self._experts),
            **self._router.state(),
        }
        for number, expert in enumerate(self._experts.values()):
            files |= expert.state(str(number))
        return files

    def restore(self, state: State) -> None:
        if state["recipe.json"] != _RECIPE:
            raise BotError("This bot's dialogues were learned by a newer everlearn. Upgrade everlearn.")
        self._router.restore(state)
        self._experts = {
            skill: Expert.from_state(state, str(n)) for n, skill in enumerate(state["skills.json"])
        }
