"""Real `everlearn serve` processes on loopback, for the tests of the server and its console."""

import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import httpx

PATIENCE = 90


def until(condition):
    """Wait for a true value, and return it."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.03)
    return value


class Server(httpx.Client):
    def __init__(self, bot, process, log):
        self.bot, self.process, self._log = bot, process, log
        until(lambda: "Serving" in self.log or process.poll() is not None)
        assert process.poll() is None, self.log
        self.url = re.search(r"http://\S+", self.log)[0]
        super().__init__(base_url=self.url, timeout=PATIENCE, trust_env=False)

    @property
    def log(self):
        return self._log.read_text()

    def ask(self, route, **body):
        response = self.post(route, json=body)
        assert response.status_code == 200, response.text
        return response.json()

    def rasa(self, text):
        return self.ask("/model/parse", text=text, token=None, message_id="1")

    def status(self):
        return self.get("/api/status").json()


@contextmanager
def serving(bot, *options):
    command = [sys.executable, "-m", "everlearn", "serve", bot, "--port", "0", *options]
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder) / "log"
        with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
            try:
                with closing(Server(bot, process, log)) as server:
                    yield server
            finally:
                process.terminate()


def copied(bot, folder):
    return shutil.copytree(bot, folder / "mybot")
