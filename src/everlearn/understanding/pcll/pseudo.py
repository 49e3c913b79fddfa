"""Writing pseudo examples: utterances from the prior, labelled by the solver or written for a label."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import cycle, islice

import torch

from everlearn.examples import Example
from everlearn.understanding import REFUSAL
from everlearn.understanding.language.constraints import find_slots, intent_probabilities
from everlearn.understanding.language.decoding import continue_prompts, top_k
from everlearn.understanding.language.loss import log_likelihoods, whole_answer
from everlearn.understanding.language.prompts import (
    MAX_UTTERANCE_TOKENS,
    Piece,
    Prompter,
    Task,
    with_cue,
    with_label,
)
from everlearn.understanding.pcll.cvae import Cvae
from everlearn.understanding.pcll.settings import PcllSettings
from everlearn.words import likeness

_MAX_ROUNDS = 4
_SURPLUS_FOR_BALANCE = 1.5


@dataclass(frozen=True)
class PseudoWriter:
    network: Cvae
    prompter: Prompter
    settings: PcllSettings

    def write(self, task: Task, count: int, avoid: Collection[str] = ()) -> list[Example]:
        """Up to `count` examples, none of whose `likeness` is in `avoid`."""
        settings = self.settings
        wanted = round(count * _SURPLUS_FOR_BALANCE) if settings.balance else count
        draft = self._for_labels if task.by_label else self._freely
        # An intent that the solver doubts needs practice most, so it keeps its turn.
        min_confidence = 0 if task.by_label else settings.min_confidence
        seen = set(avoid)
        sure: list[Example] = []
        unsure: list[Example] = []
        for round_number in range(_MAX_ROUNDS):
            for example, confidence in draft(task, max(wanted - len(sure), 8 * round_number), seen):
                (sure if confidence >= min_confidence else unsure).append(example)
            if len(sure) >= count:
                break
        # A weak solver is sure of little, and doubtful practice is better than none.
        return ((_rarest_first(task, sure) if settings.balance else sure) + unsure)[:count]

    def _freely(self, task: Task, count: int, seen: set[str]) -> list[tuple[Example, float]]:
        return self.label(task, [text for text in self._utterances(task, [()] * count, seen) if text])

    def _for_labels(self, task: Task, count: int, seen: set[str]) -> list[tuple[Example, float]]:
        """The intents take turns. What the solver doubts comes last, and the most doubtful last of all."""
        names = list(task.labels)
        intents = list(islice(cycle(names[n] for n in torch.randperm(len(names)).tolist()), count))
        texts = self._utterances(task, [self.prompter.cue(task, intent) for intent in intents], seen)
        examples = [with_label(text, intent) for text, intent in zip(texts, intents, strict=True) if text]
        sentences = [self.prompter.sentence(task, example) for example in examples]
        confidences = map(math.exp, log_likelihoods(self.network.solver, sentences, whole_answer))
        drafts = zip(examples, confidences, strict=True)
        return sorted(drafts, key=lambda draft: -min(draft[1], self.settings.min_confidence))

    def _utterances(self, task: Task, cues: Sequence[Piece], seen: set[str]) -> list[str]:
        """One for each cue, which is blank if it is unfinished or has been seen."""
        prefix, solver = self.prompter.prefix(task), self.network.solver
        prompts, stop = [with_cue(prefix, cue) for cue in cues], self.prompter.quote[-1]
        offsets = None
        if self.network.has_latent:
            latents = self.network.draw_from_prior(prefix, len(prompts))
            offsets = self.network.offsets(latents, list(map(len, prompts)))
        written = continue_prompts(
            solver,
            prompts,
            top_k(solver, self.settings.top_k, self.settings.temperature),
            stop=stop,
            max_new=MAX_UTTERANCE_TOKENS,
            max_total=self.prompter.context,
            offsets=offsets,
        )
        texts = []
        for tokens in written:
            text = self.prompter.text_of(tokens[:-1])
            is_usable = tokens[-1] == stop and '"' not in text and likeness(text) not in seen
            texts.append(text if is_usable else "")
            if is_usable and self.settings.deduplicate:
                seen.add(likeness(text))
        return texts

    def label(self, task: Task, texts: Sequence[str]) -> list[tuple[Example, float]]:
        if not texts:
            return []
        solver = self.network.solver
        if task.kind == "slots":
            found = find_slots(solver, self.prompter, task, texts)
            return [
                (Example(text, slots=slots), sure) for text, (slots, sure) in zip(texts, found, strict=True)
            ]
        labels = list(task.labels)
        labelled = []
        for text, shares in zip(texts, intent_probabilities(solver, self.prompter, task, texts), strict=True):
            labelled.append((with_label(text, labels[shares.argmax()]), float(shares.max())))
        return labelled


def _rarest_first(task: Task, examples: Sequence[Example]) -> list[Example]:
    """Order examples so that every label has its first before any has its second."""
    uses: Counter[str] = Counter()

    def turn(example: Example) -> int:
        labels = task.labels_in(example) or [REFUSAL]
        uses.update(set(labels))
        return min(uses[label] for label in labels)

    return sorted(examples, key=turn)
