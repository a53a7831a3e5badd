"""A job, and the main function of its process."""

import faulthandler
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, BinaryIO

import cv2
import numpy as np
import torch

from a3c.envs.boundary import EnvError
from a3c.errors import RunError

# A message must go in one write: a writer killed halfway through one would block its reader.
_MAX_STACK_CHARS = 3000
STOP, DUMP_AND_DIE = "stop", "dump and die"


class Stopped(Exception):
    """A new order from the supervisor interrupts what the job is doing."""


class Link:
    """A job's own pipe to the supervisor. Jobs can be killed at any instant, so they share none."""

    def __init__(self, pipe: Connection, restarts: int, stack: BinaryIO, timeout: float) -> None:
        self.restarts = restarts  # how many times the job has been started before
        self.order: str | None = None  # the supervisor's latest
        self._pipe, self._stack, self._timeout = pipe, stack, timeout
        self._next_heartbeat = 0.0

    def send(self, kind: str, **fields: Any) -> None:
        try:
            self._pipe.send({"kind": kind, **fields})
        except OSError:
            os._exit(1)  # the parent is gone

    def heartbeat(self) -> None:
        """Call at every step, to show that the job is not stuck."""
        if (now := time.monotonic()) >= self._next_heartbeat:
            self._next_heartbeat = now + min(1.0, self._timeout / 8)
            self.send("heartbeat")

    def check_stop(self) -> None:
        """Send a heartbeat, and raise Stopped if there is an order."""
        self.heartbeat()
        if self.order:
            raise Stopped

    def listen(self) -> None:
        with suppress(EOFError, OSError):
            while (order := self._pipe.recv()) != DUMP_AND_DIE:
                self.order = order
            faulthandler.dump_traceback(self._stack)
        os._exit(1)  # also if the parent is gone: it must leave no orphan


@dataclass(frozen=True)
class Job:
    name: int | str
    run: Callable[[Link], None]  # returns once `link.order` asks it to


def run_job(job: Job, pipe: Connection, restarts: int, stack_path: Path, timeout: float) -> None:
    """The main function of a job's process."""
    # Ctrl-C reaches the whole process group, and the parent decides what it means.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    torch.set_num_threads(1)
    np.finfo(np.float32), np.finfo(np.float64)  # NumPy 2.2 warns if it first reads these later
    torch.set_flush_denormal(True)  # Adam's moments decay into denormals, which are slow
    cv2.setNumThreads(1)
    with stack_path.open("ab", buffering=0) as stack:
        link = Link(pipe, restarts, stack, timeout)
        threading.Thread(target=link.listen, daemon=True).start()
        faulthandler.enable(stack)
        if sys.platform != "win32":  # a signal gets through even to stuck C code
            faulthandler.register(signal.SIGUSR1, stack, chain=True)
        try:
            with _stopping_on_signals(link), suppress(Stopped):
                job.run(link)
        except EnvError as error:
            link.send("raised", stack=error.stack()[-_MAX_STACK_CHARS:])
        except RunError as error:
            link.send("fatal", message=str(error)[-_MAX_STACK_CHARS:])
        except BaseException:
            link.send("raised", stack=traceback.format_exc()[-_MAX_STACK_CHARS:])
        else:
            link.send("done")


@contextmanager
def _stopping_on_signals(link: Link) -> Iterator[None]:
    """A scheduler or a closed terminal signals every process of a run. The job then closes its
    environments first, and dies of the signal afterwards."""
    received: list[int] = []

    def stop(number: int, frame: object) -> None:
        received.append(number)
        link.order = STOP

    for name in ("SIGTERM", "SIGHUP"):
        if (number := getattr(signal, name, None)) and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, stop)
    try:
        yield
    finally:
        for number in received:
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
