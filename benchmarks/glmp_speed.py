"""GLMP's training speed against the plain version, side by side on each of the seven tasks.

python -m benchmarks.glmp_speed DATA_DIR [TURNS_OF_EACH_TASK] [PRECISION]
"""

import json
import sys
import time
from pathlib import Path

import torch

from benchmarks.plain_glmp import PlainGlmp, padded_cells
from everlearn.benchmarks.files import CorpusFiles
from everlearn.benchmarks.streams import drawn, load_stream
from everlearn.dialogue.glmp.memory import samples_of
from everlearn.dialogue.glmp.method import Glmp
from everlearn.dialogue.glmp.settings import GlmpSettings
from everlearn.dialogue.glmp.task import BATCH_SIZE, Task
from everlearn.dialogue.glmp.vocabulary import Encoded
from everlearn.progress import SILENT


def plain_seconds(method: Glmp, samples: list[Encoded]) -> float:
    network = PlainGlmp(method.weights, method.settings.dropout, method.settings.word_dropout)
    width = max(sample.widths.max() for sample in samples)
    cells = [padded_cells(sample, width) for sample in samples]
    started = time.perf_counter()
    optimizer = torch.optim.Adam(network.parameters())
    for step, numbers in enumerate(torch.randperm(len(samples)).split(BATCH_SIZE)):
        network([samples[n] for n in numbers], [cells[n] for n in numbers], forced=step % 2 == 0).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 10)
        optimizer.step()
        optimizer.zero_grad()
    return time.perf_counter() - started


def own_seconds(method: Glmp, samples: list[Encoded]) -> float:
    started = time.perf_counter()
    method.train(Task(samples, lambda weights: 0.0, 0, method.settings, method.hardware, SILENT))
    return time.perf_counter() - started


def main(data_dir: str, turns: str = "768", precision: str = "auto") -> None:
    torch.manual_seed(0)
    method, count, plain, own = Glmp(None, GlmpSettings(epochs=1, precision=precision)), 0, 0.0, 0.0
    for stage in load_stream("dialogue", 1, "full", CorpusFiles(Path(data_dir))):
        samples = [sample for dialogue in stage.train for sample in samples_of(dialogue)]
        method.vocabulary.grow(samples)
        method.grow(method.settings.width)
        encoded = [method.vocabulary.encode(sample) for sample in drawn(samples, int(turns))]
        if not count:
            plain_seconds(method, encoded[:64]), own_seconds(method, encoded[:64])  # Warm both up.
        seconds = plain_seconds(method, encoded), own_seconds(method, encoded)
        count, plain, own = count + len(encoded), plain + seconds[0], own + seconds[1]
        print(json.dumps({"task": stage.skill, "ratio": round(seconds[0] / seconds[1], 2)}), flush=True)
    rates = {"plain": round(count / plain), "everlearn": round(count / own)}
    print(
        json.dumps(
            {"turns_a_second": rates, "ratio": round(plain / own, 2), "threads": torch.get_num_threads()}
        )
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
