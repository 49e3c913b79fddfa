"""The paper's prompts and answers as tokens.

Each piece is tokenised alone and its place is remembered, so nothing in a user's text can be
taken for a part of the prompt.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal

from everlearn.examples import Example, Slot
from everlearn.understanding import REFUSAL
from everlearn.words import name_as_words

Kind = Literal["intent", "slots"]
Piece = tuple[int, ...]

MAX_UTTERANCE_TOKENS = 96
_MAX_CHARACTERS_IN_TOKEN = 32
_MAX_CUE_TOKENS = 32  # With the longest prefix and utterance, this fits the context.
_INTENT_TEMPLATES = (
    ('For an utterance from the {} task, "', " has the following intent"),
    ('In the {} task, what intent best describes: "', "? Answer:"),
    ('Task {} utterance "', " intent"),
    ('In the task {}, this utterance "', " has the intent of"),
    (
        "If we consider the intent detection task, for a sample in the {} task, "
        "what's the intent of the utterance \"",
        "? The intent is:",
    ),
)
_SLOT_TEMPLATE = (
    'In the {} task, if there are any slots and values, what are they in this sentence: "',
    "? Answer:",
)
_NO_SLOT = " No slot in this sentence."
_PAIR = re.compile(r"((?:\\.|[^\\:;])+):((?:\\.|[^\\;])+)", re.DOTALL)


@dataclass(eq=False)
class Task:
    """One question about a skill. A skill with intents and slots is two tasks."""

    skill: str
    kind: Kind
    title: str
    """The skill's name in the prompt, which a renamed skill keeps."""
    labels: dict[str, str] = field(default_factory=dict)
    """Each intent or slot name, and the words that the model says for it."""
    soft: dict[str, list[int]] = field(default_factory=dict)
    """Its soft tokens, by their place.

    "prefix" and "postfix" stand in for words, "lead" comes before every prompt, and "start" is LAMOL's.
    """
    by_label: bool = False
    """Whether the model learns to write an utterance for each of these intents, given its cue."""

    @property
    def names(self) -> dict[str, str]:
        """The other way round from `labels`."""
        return {words: name for name, words in self.labels.items()}

    def add_labels(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self.labels:
                words = "out of scope" if name == REFUSAL else name_as_words(name)
                self.labels[name] = unused(words, set(self.labels.values()))

    def labels_in(self, example: Example) -> list[str]:
        if self.kind == "intent":
            return [example.intent or REFUSAL]
        return [slot.name for slot in example.slots or ()]


def unused(words: str, taken: set[str]) -> str:
    numbered = (f"{words} {number}" for number in range(2, len(taken) + 2))
    return next(candidate for candidate in (words, *numbered) if candidate not in taken)


@dataclass(frozen=True)
class Sentence:
    """Prefix, utterance with its closing quote, postfix and answer."""

    tokens: Piece
    prefix_end: int
    utterance_end: int
    answer_start: int
    cue: Piece = ()
    """What the writer of the utterance is told of the answer. The solver never reads it."""

    @property
    def up_to_postfix(self) -> Piece:
        return self.tokens[: self.utterance_end]

    @property
    def writing(self) -> tuple[Piece, Piece]:
        """The prompt from which the utterance is written, and the utterance."""
        prefix, utterance = self.tokens[: self.prefix_end], self.tokens[self.prefix_end : self.utterance_end]
        return with_cue(prefix, self.cue), utterance


def with_cue(prefix: Piece, cue: Piece) -> Piece:
    """The cue goes before the opening quote, and so after all that prompts can share."""
    return prefix[:-1] + cue + prefix[-1:]


class Prompter:
    def __init__(self, tokenizer: Any, context: int, template: int) -> None:
        self._templates = {"intent": _INTENT_TEMPLATES[template - 1], "slots": _SLOT_TEMPLATE}
        self._tokenizer = tokenizer.backend_tokenizer
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._tokenizer.encode_special_tokens = True  # "<|endoftext|>" in an utterance is only text.
        self._start = tuple(t for t in tokenizer.encode("") if t == tokenizer.bos_token_id)[:1]
        self.context = context
        self.end: int = tokenizer.eos_token_id
        self.piece = lru_cache(maxsize=2**16)(self._encode)
        self.quote = self.piece('"')

    def _encode(self, text: str) -> Piece:
        return tuple(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def text_of(self, tokens: Sequence[int]) -> str:
        return self._tokenizer.decode(list(tokens)).strip()

    def readable_part(self, text: str) -> str:
        """As much of the start of a text as the model reads."""
        head = text[: MAX_UTTERANCE_TOKENS * _MAX_CHARACTERS_IN_TOKEN]
        offsets = self._tokenizer.encode(head, add_special_tokens=False).offsets
        return head if len(offsets) <= MAX_UTTERANCE_TOKENS else head[: offsets[MAX_UTTERANCE_TOKENS][0]]

    def prefix(self, task: Task) -> Piece:
        words = self.piece(self._templates[task.kind][0].format(task.title))
        return (*task.soft.get("lead", ()), *self._start, *task.soft.get("prefix", words))

    def postfix(self, task: Task) -> Piece:
        return tuple(task.soft.get("postfix", self.piece(self._templates[task.kind][1])))

    def question(self, task: Task, text: str) -> Sentence:
        prefix = self.prefix(task)
        # The space makes the first word the same token as it is in an answer. The user's own
        # quotes become single, so that a double quote always ends the utterance.
        utterance = self.piece(" " + _tidy(self.readable_part(text))) + self.quote
        tokens = prefix + utterance + self.postfix(task)
        return Sentence(tokens, len(prefix), len(prefix) + len(utterance), len(tokens))

    def sentence(self, task: Task, example: Example) -> Sentence:
        question = self.question(task, example.text)
        tokens = (question.tokens + self._answer(task, example))[: self.context]
        cue = self.cue(task, example.intent or REFUSAL)
        return Sentence(tokens, question.prefix_end, question.utterance_end, question.answer_start, cue)

    def cue(self, task: Task, intent: str) -> Piece:
        if not task.by_label:
            return ()
        return self.piece(" about " + task.labels[intent])[:_MAX_CUE_TOKENS] + self.piece(":")

    def example_in(self, task: Task, tokens: Piece) -> Example | None:
        """The example that a freely written sentence spells, if it is a valid one of the task."""
        prefix, middle = self.prefix(task), self.quote + self.postfix(task)
        if tokens[: len(prefix)] != prefix or tokens[-1] != self.end:
            return None
        ends = (end for end in range(len(prefix), len(tokens)) if tokens[end : end + len(middle)] == middle)
        if (end := next(ends, None)) is None or not (text := self.text_of(tokens[len(prefix) : end])):
            return None
        answer, names = self.text_of(tokens[end + len(middle) :]), task.names
        if task.kind == "intent":
            return with_label(text, names[answer]) if answer in names else None
        slots: list[Slot] = []
        for words, value in read_pairs(answer):
            start = text.find(value, slots[-1].end if slots else 0)
            if words not in names or not value or start < 0:
                return None
            slots.append(Slot(names[words], start, start + len(value)))
        return Example(text, slots=slots) if slots or answer == _NO_SLOT.strip() else None

    def _answer(self, task: Task, example: Example) -> Piece:
        if task.kind == "intent":
            return self.intent(task, example.intent or REFUSAL)
        readable = len(self.readable_part(example.text))
        slots = [slot for slot in example.slots or () if slot.end <= readable]
        answer: Piece = ()
        for slot in slots:
            answer += self.slot_name(task, slot.name)
            answer += self.slot_value(slot.value_in(example.text), last=slot is slots[-1])
        return answer or self.no_slot()

    def intent(self, task: Task, name: str) -> Piece:
        return (*self.piece(" " + task.labels[name]), self.end)

    def no_slot(self) -> Piece:
        return (*self.piece(_NO_SLOT), self.end)

    def slot_name(self, task: Task, name: str) -> Piece:
        return self.piece(" " + re.sub(r"([\\:;])", r"\\\1", task.labels[name])) + self.piece(":")

    def slot_value(self, value: str, *, last: bool) -> Piece:
        ending = (*self.piece("."), self.end) if last else self.piece(";")
        return self.piece(" " + re.sub(r"([\\;])", r"\\\1", _tidy(value))) + ending


def with_label(text: str, label: str) -> Example:
    return Example(text, label or None, out_of_scope=label == REFUSAL)


def _tidy(text: str) -> str:
    return " ".join(text.split()).replace('"', "'")


def read_pairs(answer: str) -> list[tuple[str, str]]:
    """The (slot words, value) pairs in a freely written answer."""
    pairs = _PAIR.findall(answer.removesuffix("."))
    return [(_unescape(words), _unescape(value)) for words, value in pairs]


def _unescape(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text).strip()
