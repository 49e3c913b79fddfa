"""GLMP fine-tuned on each skill in turn. The other methods change how one lesson trains it."""

import random
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor

from everlearn.catalog import Edit
from everlearn.dialogue import Responder, renamed
from everlearn.dialogue.glmp.decoding import Decoder
from everlearn.dialogue.glmp.memory import Sample, memory_of, samples_of
from everlearn.dialogue.glmp.network import glmp_loss
from everlearn.dialogue.glmp.settings import GlmpSettings
from everlearn.dialogue.glmp.task import Drawn, Objective, Task
from everlearn.dialogue.glmp.vocabulary import Vocabulary
from everlearn.dialogue.glmp.weights import WORDS, Weights, clear_padding, laid_over, new_weights
from everlearn.dialogue.history import warn_if_cut
from everlearn.dialogue.judging import judge_replies
from everlearn.dialogue.router import Router
from everlearn.dialogues import Dialogue, Reply
from everlearn.method import Material, State
from everlearn.pretrained import Pretrained
from everlearn.training.hardware import Hardware, seeded
from everlearn.training.networks import as_arrays

_HELD_OUT_SHARE = 0.1
_FEWEST_TO_HOLD_OUT = 100
_MOST_VALIDATED = 100


class Glmp(Responder):
    """Stores its weights and its vocabulary, which holds every word that it was taught."""

    settings_type: ClassVar[type[GlmpSettings]] = GlmpSettings
    default_model = None

    def __init__(self, model: Pretrained | None, settings: Any) -> None:
        self.settings = settings
        self.hardware = Hardware.choose(settings.precision)
        self.device = self.hardware.device
        self.vocabulary = Vocabulary()
        self.weights: Weights = {}
        self._router = Router()  # It only names the skill of a reply: the network is never told.
        self._said: dict[str, list[int]] = {}

    def learn(self, material: Material[Dialogue]) -> None:
        for skill, dialogues in material.skills.items():
            warn_if_cut((turn for dialogue in dialogues for turn in dialogue.turns), material.warn)
            with seeded(material.seed):
                self._router.learn(skill, dialogues)
                self.learn_skill(skill, *_split(dialogues, material), material)

    def learn_skill(
        self, skill: str, dialogues: Sequence[Dialogue], validation: Sequence[Dialogue], material: Material
    ) -> list[Sample]:
        samples = [sample for dialogue in dialogues for sample in samples_of(dialogue)]
        old_words = len(self.vocabulary) if self.weights else 0
        self.vocabulary.grow(samples)
        said = self.vocabulary.ids({word for sample in samples for word in sample.sketch})
        self._said[skill] = sorted({*self._said.get(skill, ()), *said.tolist()})
        self.grow(self.weights[WORDS].shape[1] if self.weights else self.settings.width)
        decoder = self._decoder([sample for dialogue in validation for sample in samples_of(dialogue)], None)

        def score(weights: Mapping[str, Tensor]) -> float:
            replies = iter(decoder.replies(weights))
            scores = judge_replies([(row, [next(replies) for _ in row.answered]) for row in validation])
            return (2 * scores.bleu + (100 if scores.entity_f1 is None else scores.entity_f1)) / 300

        encoded = [self.vocabulary.encode(sample) for sample in samples]
        self.train(Task(encoded, score, old_words, self.settings, self.hardware, material.progress))
        return samples

    def grow(self, width: int) -> None:
        """Add fresh entries for new words, and for a greater width."""
        fresh = self.on_device(new_weights(len(self.vocabulary), width, self.settings.hops))
        old_width = self.weights[WORDS].shape[1] if self.weights else width
        self.weights = laid_over(self.weights, fresh, old_width, width)

    def train(self, task: Task) -> None:
        task.fit(self.objective(lambda drawn: self.plain_loss(task, drawn)))

    def plain_loss(self, task: Task, drawn: Drawn) -> Tensor:
        return glmp_loss(task.forward(self.weights, drawn.batch), drawn.batch)

    def objective(
        self,
        loss: Callable[[Drawn], Tensor],
        *,
        extra: Sequence[Tensor] = (),
        after_step: Callable[[], None] | None = None,
    ) -> Objective:
        """Train every weight, and any extra parameters."""

        def stepped(epochs_done: float) -> None:
            clear_padding(self.weights)
            if after_step:
                after_step()

        return Objective([*self.weights.values(), *extra], loss, lambda: self.weights, stepped)

    def reply(self, dialogues: Sequence[Dialogue], skill: str | None) -> list[Reply]:
        texts = self._decoder([memory_of(row, self.vocabulary) for row in dialogues], skill).replies(
            self.weights
        )
        return [
            Reply(text, skill or self._router.route(row)) for text, row in zip(texts, dialogues, strict=True)
        ]

    def _decoder(self, samples: Sequence[Sample], skill: str | None) -> Decoder:
        sayable = self._said[skill] if skill else sorted(set().union(*self._said.values()))
        return Decoder(samples, self.vocabulary, sayable, self.settings, self.device)

    def edit(self, edit: Edit) -> None:
        """One network holds every skill. It stops saying the words that only a forgotten one used."""
        self._router.edit(edit)
        self._said = renamed(self._said, edit)
        if not self._said:
            type(self).__init__(self, None, self.settings)

    def state(self) -> State:
        vocabulary = {
            "words": self.vocabulary.words,
            "tags": sorted(self.vocabulary.tags),
            "said": self._said,
        }
        return {
            "vocabulary.json": vocabulary,
            "weights.safetensors": as_arrays(self.weights),
            **self._router.state(),
        }

    def restore(self, state: State) -> None:
        vocabulary = state["vocabulary.json"]
        self.vocabulary, self._said = Vocabulary(vocabulary["words"], vocabulary["tags"]), vocabulary["said"]
        self.weights = self.on_device(state["weights.safetensors"])
        self._router.restore(state)

    def on_device(self, arrays: Mapping[str, Any]) -> Weights:
        return {name: torch.as_tensor(arrays[name], device=self.device).clone() for name in sorted(arrays)}


def _split(
    dialogues: Sequence[Dialogue], material: Material[Dialogue]
) -> tuple[list[Dialogue], list[Dialogue]]:
    """Dialogues to train on, and to choose the best epoch on. A small lesson cannot spare any."""
    rows = [dialogue for dialogue in dialogues if dialogue.answered]
    if given := [dialogue for dialogue in material.validation if dialogue.answered]:
        return rows, given
    if len(rows) < _FEWEST_TO_HOLD_OUT:
        return rows, rows
    random.Random(material.seed).shuffle(rows)
    count = min(_MOST_VALIDATED, round(_HELD_OUT_SHARE * len(rows)))
    return rows[count:], rows[:count]
