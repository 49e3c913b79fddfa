"""Valid parses from the solver, which works out the skill if there are several."""

from collections.abc import Callable, Sequence

import numpy as np
import torch

from everlearn.examples import Example, Guess, Parse, Slot
from everlearn.training.loop import within_budget
from everlearn.understanding import parse_from
from everlearn.understanding.language.constraints import find_slots, intent_probabilities
from everlearn.understanding.language.loss import Softmax, mean_over, token_losses
from everlearn.understanding.language.model import LanguageModel
from everlearn.understanding.language.prompts import Prompter, Sentence, Task, with_label

_TOKENS_TO_SCORE_AT_ONCE = 1024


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
        fits = [_fits(model_for(task), best_sentences(task)) for task in leads.values()]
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


def _fits(model: LanguageModel, sentences: Sequence[Sentence]) -> list[float]:
    """The log-likelihood of each answer, plus its utterance's mean over tokens.

    The utterance alone favours old skills, whose pseudo examples are more varied than a new skill's
    rows. After the wrong prefix, though, the solver would rather give another skill's answer.
    """
    softmax, fits = Softmax(model.head.weight, model.head.bias), []
    for part in within_budget(sentences, lambda sentence: len(sentence.tokens), _TOKENS_TO_SCORE_AT_ONCE):
        weights = [mean_over((s.prefix_end, s.utterance_end), len(s.tokens)) for s in part]
        for sentence, own in zip(part, weights, strict=True):
            own[sentence.answer_start - 1 :] = 1
        sequences, weighted = [sentence.tokens for sentence in part], np.concatenate(weights)
        states, wanted = model.read([tokens[:-1] for tokens in sequences]), np.flatnonzero(weighted)
        weighted[wanted] *= token_losses(states, softmax, sequences, wanted, None).cpu().numpy()
        fits += [-float(own.sum()) for own in np.split(weighted, np.cumsum(list(map(len, weights)))[:-1])]
    return fits
