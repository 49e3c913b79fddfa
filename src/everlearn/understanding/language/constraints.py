"""Answers that are always valid: a taught intent, or taught slot names with spans of the utterance."""

from collections.abc import Generator, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from everlearn.examples import Slot
from everlearn.training.hardware import sent
from everlearn.training.loop import within_budget
from everlearn.training.small_network import softmax
from everlearn.understanding.language.decoding import continue_prompts
from everlearn.understanding.language.model import LanguageModel
from everlearn.understanding.language.prompts import Piece, Prompter, Task
from everlearn.words import word_spans

_MAX_WORDS_IN_VALUE = 32
_TOKENS_AT_ONCE = 8192


def intent_probabilities(
    model: LanguageModel, prompter: Prompter, task: Task, texts: Sequence[str]
) -> np.ndarray:
    """P(label | text) for each of the task's labels, in one pass over the tree of their tokens.

    The model is asked only where the tree forks, and only about the tokens that go on from there.
    """
    answers = [prompter.intent(task, name) for name in task.labels]
    children: dict[Piece, dict[int, list[int]]] = {}
    for label, answer in enumerate(answers):
        for depth, token in enumerate(answer):
            children.setdefault(answer[:depth], {}).setdefault(token, []).append(label)
    forks = {stem: branches for stem, branches in children.items() if len(branches) > 1}
    if not forks:
        return np.full((len(texts), len(answers)), 1 / len(answers))

    questions = [prompter.question(task, text).tokens for text in texts]
    tree_size = sum(map(len, forks))
    chunks = []
    for chunk in within_budget(questions, lambda question: len(question) + tree_size, _TOKENS_AT_ONCE):
        states = model.read([question + stem for question in chunk for stem in forks])
        hidden = states.at_ends().view(len(chunk), len(forks), -1)
        probabilities = np.ones((len(chunk), len(answers)))
        options = list(map(list, forks.values()))
        for branches, shares in zip(forks.values(), _chances(model, hidden, options), strict=True):
            for branch, labels in enumerate(branches.values()):
                probabilities[:, labels] *= shares[:, [branch]]
        chunks.append(probabilities)
    return np.concatenate(chunks)


def find_slots(
    model: LanguageModel, prompter: Prompter, task: Task, texts: Sequence[str]
) -> list[tuple[list[Slot], float]]:
    """The slots of each text, by greedy decoding, and the probability of the least sure token."""
    slots: list[list[Slot]] = [[] for _ in texts]
    sureness = [1.0] * len(texts)
    grammars = [_slot_grammar(prompter, task, text, found) for text, found in zip(texts, slots, strict=True)]
    allowed = [next(grammar) for grammar in grammars]

    def choose(hidden: Tensor, active: Sequence[int]) -> list[int]:
        chosen = []
        options = [allowed[index] for index in active]
        for index, shares in zip(active, _chances(model, hidden, options), strict=True):
            chosen.append(allowed[index][shares.argmax()])
            sureness[index] = min(sureness[index], float(shares.max()))
            allowed[index] = grammars[index].send(chosen[-1])
        return chosen

    questions = [prompter.question(task, text).tokens for text in texts]
    limit = prompter.context
    continue_prompts(model, questions, choose, stop=prompter.end, max_new=limit, max_total=limit)
    return [
        (sorted(found, key=lambda slot: slot.start), sure)
        for found, sure in zip(slots, sureness, strict=True)
    ]


def _chances(model: LanguageModel, hidden: Tensor, options: Sequence[Sequence[int]]) -> list[np.ndarray]:
    """The chances among the tokens `options[i]` after `hidden[..., i, :]`, all from one product."""
    distinct, columns = np.unique(np.concatenate(options), return_inverse=True)
    head, tokens = model.head, sent(distinct, model.device)
    with torch.autocast(model.device.type, enabled=False):
        logits = hidden.float() @ head.weight[tokens].T
    scores = (logits if head.bias is None else logits + head.bias[tokens]).cpu().numpy()
    by_place = np.split(columns, np.cumsum(list(map(len, options)))[:-1])
    return [softmax(scores[..., place, own]) for place, own in enumerate(by_place)]


def _slot_grammar(prompter: Prompter, task: Task, text: str, found: list[Slot]) -> Generator[list[int], int]:
    """Yields the tokens that may come next, is sent the one chosen, and adds each slot to `found`."""
    words = word_spans(prompter.readable_part(text))
    spans = [
        (start, end) for i, (start, _) in enumerate(words) for _, end in words[i : i + _MAX_WORDS_IN_VALUE]
    ]
    names: dict[Piece, str | None] = {prompter.slot_name(task, name): name for name in task.labels}
    name = yield from _one_of((names if spans else {}) | {prompter.no_slot(): None})
    while name is not None:
        # Answers go from left to right, so a value that occurs twice is the next one along.
        behind = found[-1].end if found else 0
        values: dict[Piece, tuple[int, int, bool]] = {}
        for start, end in sorted(spans, key=lambda span: span[0] < behind):
            for last in (False, True):
                values.setdefault(prompter.slot_value(text[start:end], last=last), (start, end, last))
        start, end, last = yield from _one_of(values)
        found.append(Slot(name, start, end))
        spans = [span for span in spans if span[1] <= start or span[0] >= end]
        name = None if last or not spans else (yield from _one_of(names))
    yield [prompter.end]
    yield []


def _one_of[Meaning](options: Mapping[Piece, Meaning]) -> Generator[list[int], int, Meaning]:
    pieces, depth = list(options), 0
    while len(pieces[0]) > depth:
        token = yield list(dict.fromkeys(piece[depth] for piece in pieces))
        pieces = sorted((piece for piece in pieces if piece[depth] == token), key=len)
        depth += 1
    return options[pieces[0]]
