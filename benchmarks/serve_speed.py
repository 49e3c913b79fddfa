"""`everlearn serve` on a BANKING77 bot: start, round trip, load, memory, and following versions."""

import json
import selectors
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import cycle
from pathlib import Path
from statistics import median, quantiles
from urllib.request import urlopen

import psutil

from benchmarks.measuring import parser_for, serving, show
from everlearn import Bot
from everlearn.benchmarks.corpora import INTENT_CORPORA
from everlearn.benchmarks.files import CorpusFiles
from everlearn.understanding.feature_replay.method import FeatureReplay

CLIENTS = 32

# The texts are tokenized beforehand, and the quicker of one thread and all counts.
FORWARD_PASS = """
import json, statistics, sys, time, torch
from transformers import AutoModel, AutoTokenizer
tokenizer = AutoTokenizer.from_pretrained(sys.argv[1], local_files_only=True)
model = AutoModel.from_pretrained(sys.argv[1], local_files_only=True)
inputs = [tokenizer(text, return_tensors="pt") for text in json.load(sys.stdin)]
def seconds(batch):
    started = time.perf_counter()
    model(**batch)
    return time.perf_counter() - started
medians = []
with torch.inference_mode():
    for threads in {1, torch.get_num_threads()}:
        torch.set_num_threads(threads)
        medians.append(statistics.median([seconds(batch) for batch in inputs][20:]))
print(min(medians))
"""


def request_for(text: str) -> bytes:
    body = json.dumps({"text": text, "token": None, "message_id": "1"}).encode()
    head = "POST /model/parse HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body


def load(port: int, texts: Sequence[str], clients: int, seconds: float) -> dict[str, float]:
    """Each client keeps its connection, and asks again as soon as it is answered. Plain sockets leave
    the cores to the server. An answer is an error unless it has status 200 and is about the text sent."""
    requests = cycle([(request_for(text), json.dumps(text).encode()) for text in texts])
    selector, taken, errors = selectors.DefaultSelector(), [], 0
    asked: dict[socket.socket, tuple[float, bytes, bytearray]] = {}

    def ask(client: socket.socket) -> None:
        request, text = next(requests)
        asked[client] = time.perf_counter(), text, bytearray()
        client.sendall(request)

    started = time.perf_counter()
    for _ in range(clients):
        client = socket.create_connection(("127.0.0.1", port))
        selector.register(client, selectors.EVENT_READ)
        ask(client)
    while selector.get_map():
        for key, _ in selector.select():
            client = key.fileobj
            sent_at, text, received = asked[client]
            received += (chunk := client.recv(65536))
            head, _, body = received.partition(b"\r\n\r\n")
            if chunk and not (body and len(body) == int(head.split(b"content-length: ")[1].split()[0])):
                continue
            taken.append(time.perf_counter() - sent_at)
            errors += not (chunk and head.startswith(b"HTTP/1.1 200") and text in body)
            if chunk and time.perf_counter() - started < seconds:
                ask(client)
            else:
                selector.unregister(client)
                client.close()
    return {
        "requests": len(taken),
        "errors": errors,
        "requests_a_second": round(len(taken) / (time.perf_counter() - started)),
        "median_ms": round(1000 * median(taken), 2),
        "p99_ms": round(1000 * quantiles(taken, n=100)[-1], 2),
    }


def memory(server: psutil.Process) -> dict[str, int]:
    """Of all its processes. A page that they share counts once in the first figure."""
    pss = rss = 0
    for process in (server, *server.children(recursive=True)):
        with suppress(psutil.Error):
            info = process.memory_full_info()
            pss, rss = pss + getattr(info, "pss", info.rss), rss + info.rss
    return {"mb": round(pss / 1e6), "summed_rss_mb": round(rss / 1e6)}


@contextmanager
def peak_memory(server: psutil.Process, interval: float) -> Iterator[dict[str, int]]:
    peak, over = {}, threading.Event()

    def watch() -> None:
        while not over.wait(interval):
            peak.update({f"peak_{k}": max(mb, peak.get(f"peak_{k}", 0)) for k, mb in memory(server).items()})

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peak
    finally:
        over.set()
        watcher.join()


def seconds_to_follow(bot: Bot, port: int, version: int) -> float:
    bot.rollback(version)
    started = time.perf_counter()
    while json.load(urlopen(f"http://127.0.0.1:{port}/status"))["model_id"] != str(version):
        time.sleep(0.02)
    return time.perf_counter() - started


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--seconds", type=float, default=60, help="How long the 32 clients go on.")
    options = parser.parse_args()
    files, seconds = CorpusFiles(options.data_dir), options.seconds
    rows = INTENT_CORPORA["BANKING"](files, "train")
    # The corpus is sorted by intent, so each stretch of this order is a fair sample.
    tests = [row.text for row in INTENT_CORPORA["BANKING"](files, "test")]
    texts = [text for start in range(10) for text in tests[start::10]]
    with tempfile.TemporaryDirectory() as folder:
        bot = Bot(Path(folder) / "bot")
        bot.learn(rows, skill="banking")
        bot.configure({"refusal": 0.5})
        command = [sys.executable, "-c", FORWARD_PASS, FeatureReplay.default_model]
        sample = json.dumps(tests[::10])
        forward_ms = 1000 * float(
            subprocess.check_output(command, input=sample, text=True, stderr=subprocess.DEVNULL)
        )
        starts = []
        for _ in range(3):
            with serving(bot.path) as (_, _, taken):
                starts.append(taken)
        with serving(bot.path) as (server, port, _):
            show(measure="start", seconds_to_first_answer=round(median(starts), 2), **memory(server))
            alone = load(port, texts, 1, seconds / 4)
            share = round(alone["median_ms"] / forward_ms, 3)
            show(
                measure="one client",
                **alone,
                forward_pass_ms=round(forward_ms, 2),
                share_of_forward_pass=share,
            )
            with peak_memory(server, seconds / 20) as peak:
                crowd = load(port, texts, CLIENTS, seconds)
            times = round(crowd["requests_a_second"] / alone["requests_a_second"], 2)
            maps = (
                part.path
                for process in (server, *server.children(recursive=True))
                for part in process.memory_maps()
            )
            torch = any("libtorch" in path for path in maps)
            show(measure=f"{CLIENTS} clients", **crowd, times_one_client=times, **peak, imports_torch=torch)

            with ThreadPoolExecutor() as pool, peak_memory(server, 0.2) as peak:
                traffic, follows, sizes = pool.submit(load, port, texts, CLIENTS, seconds / 3), [], []
                while not traffic.done():
                    follows.append(seconds_to_follow(bot, port, 1 + len(follows) % 2))
                    sizes.append(round(server.memory_info().rss / 1e6))
            show(
                measure=f"rollbacks under {CLIENTS} clients",
                rollbacks=len(follows),
                slowest_seconds=round(max(follows), 2),
                requests=traffic.result()["requests"],
                errors=traffic.result()["errors"],
                http_process_mb={"first": sizes[0], "last": sizes[-1]},
                **peak,
            )


if __name__ == "__main__":
    main()
