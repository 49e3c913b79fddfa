"""Writing pseudo examples: utterances from the prior, labelled by the solver."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from everlearn.examples import Example
from everlearn.understanding import REFUSAL
from everlearn.understanding.language.constraints import find_slots, intent_probabilities
from everlearn.understanding.language.decoding import continue_prompts, top_k
from everlearn.understanding.language.prompts import MAX_UTTERANCE_TOKENS, Prompter, Task, with_label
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
        seen = set(avoid)
        sure: list[Example] = []
        unsure: list[Example] = []
        for round_number in range(_MAX_ROUNDS):
            texts = []
            for text in self._utterances(task, max(wanted - len(sure), 8 * round_number)):
                if likeness(text) not in seen:
                    texts.append(text)
                    if settings.deduplicate:
                        seen.add(likeness(text))
            for example, confidence in self.label(task, texts):
                (sure if confidence >= settings.min_confidence else unsure).append(example)
            if len(sure) >= count:
                break
        # A weak solver is sure of little, and doubtful practice is better than none.
        return ((_rarest_first(task, sure) if settings.balance else sure) + unsure)[:count]

    def _utterances(self, task: Task, count: int) -> list[str]:
        prefix, solver = self.prompter.prefix(task), self.network.solver
        stop = self.prompter.quote[-1]
        offsets = None
        if self.network.has_latent:
            offsets = self.network.offsets(self.network.draw_from_prior(prefix, count), [len(prefix)] * count)
        written = continue_prompts(
            solver,
            [prefix] * count,
            top_k(solver, self.settings.top_k, self.settings.temperature),
            stop=stop,
            max_new=MAX_UTTERANCE_TOKENS,
            max_total=self.prompter.context,
            offsets=offsets,
        )
        texts = (self.prompter.text_of(tokens[:-1]) for tokens in written if tokens[-1] == stop)
        return [text for text in texts if text and '"' not in text]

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
