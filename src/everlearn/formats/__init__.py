"""Readers and writers of users' files. `gathering.py` is the way in, and `writers.py` the way out."""

from typing import Literal

Format = Literal["jsonl", "csv", "rasa"]
