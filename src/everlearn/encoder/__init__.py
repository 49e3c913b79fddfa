"""A frozen sentence encoder on ONNX Runtime: the one path from text to features, for learning and parsing."""

import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from tokenizers import Tokenizer

from everlearn.encoder.cache import prepared
from everlearn.pretrained import Pretrained
from everlearn.progress import SILENT, Progress

_MAX_CHARACTERS_IN_TOKEN = 16
_FEWEST_TEXTS_IN_A_JOB, _MOST_TEXTS_IN_A_JOB = 8, 32
_MOST_THREADS = 8  # Past this, they only wait for the interpreter's lock.


@dataclass(frozen=True)
class Reading:
    text: str
    states: np.ndarray
    """(layers, tokens, width), the special tokens included."""
    offsets: list[tuple[int, int]]
    """Each token's span of the text, which is empty for a special token."""
    was_cut: bool


class Encoder:
    """Reads one text a call, so that int8 scales, and so features, never depend on a batch."""

    def __init__(self, model: Pretrained) -> None:
        folder = prepared(model)
        # Mapped, so that only the rows in use of a large vocabulary take memory.
        self._tokens = np.asarray(np.load(folder / "tokens.npy", mmap_mode="r"))
        self._positions = np.load(folder / "positions.npy")
        self._bias = np.load(folder / "bias.npy") if (folder / "bias.npy").is_file() else None
        self.max_tokens = len(self._positions)
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(self.max_tokens)
        self._tokenizer.encode_special_tokens = True  # "[SEP]" in an utterance is only text.
        # Unless told before it is imported, ONNX Runtime reports to its makers, from a thread of its own.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        self._session = onnxruntime.InferenceSession(folder / "graph.onnx", options, ["CPUExecutionProvider"])

    def read(self, text: str) -> Reading:
        head = text[: self.max_tokens * _MAX_CHARACTERS_IN_TOKEN]
        tokens = self._tokenizer.encode(head)
        count = len(tokens)
        inputs = {"embeddings": (self._tokens[tokens.ids] + self._positions[:count])[None]}
        if self._bias is not None:
            inputs["bias"] = np.ascontiguousarray(self._bias[..., :count, :count])
        (states,) = self._session.run(["states"], inputs)
        return Reading(text, states, tokens.offsets, len(head) < len(text) or bool(tokens.overflowing))

    def map[Result](
        self, use: Callable[[Reading], Result], texts: Sequence[str], progress: Progress = SILENT
    ) -> list[Result]:
        """Read texts on every core, and keep only what `use` makes of each."""

        threads = min(os.process_cpu_count() or 1, _MOST_THREADS)
        size = min(_MOST_TEXTS_IN_A_JOB, max(_FEWEST_TEXTS_IN_A_JOB, math.ceil(len(texts) / threads)))

        def job(start: int) -> list[Result]:
            return [use(self.read(text)) for text in texts[start : start + size]]

        if len(texts) <= size:
            return job(0)
        results: list[Result] = []
        with ThreadPoolExecutor(threads) as pool:
            for done in pool.map(job, range(0, len(texts), size)):
                results += done
                progress.advance(len(done))
        return results
