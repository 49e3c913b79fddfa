"""Valid parses from the solver, which works out the skill if there are several."""

from collections.abc import Callable, Sequence

import numpy as np
import torch

from everlearn.examples import Example, Guess, Parse, Slot
from everlearn.understanding import parse_from
from everlearn.understanding.language.constraints import find_slots, intent_probabilities
from everlearn.understanding.language.loss import log_likelihoods, mean_over, whole_answer
from everlearn.understanding.language.model import LanguageModel
from everlearn.understanding.language.prompts import Prompter, Sentence, Task, with_label


def parse_texts(
    model_for: Callable[[Task], LanguageModel],
    prompter: Prompter,
    tasks: Sequence[Task],
    texts: Sequence[str],
) -> list[Parse]:
    if not tasks:
        return list(map(Parse, texts))
    # A skill is judged by its intents, or by its slots if it has none.
    leads: dict[str, Task] = {}
    for task in sorted(tasks, key=lambda task: task.kind):
        leads.setdefault(task.skill, task)
    intents = {
        s: intent_probabilities(model_for(t), prompter, t, texts)
        for s, t in leads.items()
        if t.kind == "intent"
    }

    decoded: dict[tuple[Task, str], list[Slot]] = {}

    def slots_of(task: Task, some: Sequence[str]) -> list[list[Slot]]:
        """Those that were decoded to choose the skill are not decoded again."""
        new = [text for text in some if (task, text) not in decoded]
        for text, (slots, _) in zip(new, find_slots(model_for(task), prompter, task, new), strict=True):
            decoded[task, text] = slots
        return [decoded[task, text] for text in some]

    def best_sentences(task: Task) -> list[Sentence]:
        if task.kind == "slots":
            answers = [Example(t, slots=slots) for t, slots in zip(texts, slots_of(task, texts), strict=True)]
        else:
            labels = np.array(list(task.labels), object)[intents[task.skill].argmax(1)]
            answers = list(map(with_label, texts, labels, strict=True))
        return [prompter.sentence(task, answer) for answer in answers]

    shares = np.ones((1, len(texts)))
    if len(leads) > 1:
        fits = [
            log_likelihoods(model_for(task), best_sentences(task), _fit_weights) for task in leads.values()
        ]
        shares = torch.tensor(fits).softmax(0).numpy()
    parses = []
    for row, text in enumerate(texts):
        guesses = [
            Guess(label, skill, float(share * probability))
            for (skill, task), share in zip(leads.items(), shares[:, row], strict=True)
            if skill in intents
            for label, probability in zip(task.labels, intents[skill][row], strict=True)
        ]
        likeliest = list(leads.values())[shares[:, row].argmax()]
        parses.append(parse_from(text, guesses, likeliest.skill if likeliest.kind == "slots" else None))

    for task in (task for task in tasks if task.kind == "slots"):
        rows = [row for row, parse in enumerate(parses) if parse.slot_skill == task.skill]
        for row, slots in zip(rows, slots_of(task, [texts[row] for row in rows]), strict=True):
            parses[row] = parses[row].with_slots(slots)
    return parses


def _fit_weights(sentence: Sentence) -> np.ndarray:
    """For the log-likelihood of the answer, plus the utterance's mean over tokens.

    The utterance alone favours old skills, whose pseudo examples are more varied than a new skill's
    rows. After the wrong prefix, though, the solver would rather give another skill's answer.
    """
    utterance = mean_over((sentence.prefix_end, sentence.utterance_end), len(sentence.tokens))
    return utterance + whole_answer(sentence)
