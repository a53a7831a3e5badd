"""What torchrun tells the processes that it starts. Nothing here touches the network."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import psutil

_calls = 0


class DistInfo(NamedTuple):
    """A trainer's rank among those of one run. Each counts as a machine."""

    rank: int = 0
    machines: int = 1
    local_size: int = 1  # trainers on this computer, this one included


def is_launcher() -> bool:
    return "TORCHELASTIC_RUN_ID" in os.environ


def dist_info() -> DistInfo:
    names = ("RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE")
    return DistInfo(*(int(os.environ[name]) for name in names)) if is_launcher() else DistInfo()


def launcher() -> str | None:
    """Names the torchrun that started us, and which of our script's calls of `train` this is.
    Both stay the same when it starts us again."""
    parent = psutil.Process().parent()
    return f"{parent.pid} {parent.create_time():.0f} {_calls}" if parent and is_launcher() else None


@contextmanager
def training() -> Iterator[None]:
    """Around each call of `train`. A torchrun that is killed leaves its trainer running, so take
    that for a SIGTERM."""
    global _calls
    _calls += 1
    parent, over = os.getppid(), threading.Event()

    def watch() -> None:
        while not over.wait(0.5):
            if os.getppid() != parent:
                os.kill(os.getpid(), signal.SIGTERM)
                return

    if is_launcher():
        threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        over.set()
