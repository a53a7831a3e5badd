"""Starts jobs, passes on their messages, and restarts those that die or hang. It knows no RL."""

import multiprocessing
import shutil
import signal
import sys
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

import psutil

from a3c.runs.files import writing
from a3c.runs.formatting import job_name
from a3c.runtime.job import DUMP_AND_DIE, STOP, Job, run_job
from a3c.runtime.launch import start_process

Message = dict[str, Any]
Name = int | str

_DEATHS, _DEATH_WINDOW = 3, 60.0  # so many deaths in so many seconds of running end the run
_START_ALLOWANCE = 120.0  # extra seconds before the first heartbeat: imports can be slow
_LONGEST_TICK = 0.5
_GRACE = 3.0  # a job that was told to stop is killed after so many seconds of silence
_MOST_GRACES = 20  # and after so many times as long, even if it is not silent
_MOST_HANDLES = 63 if sys.platform == "win32" else 10**6  # in one call of wait()


@dataclass
class _Child:
    process: BaseProcess
    handle: psutil.Process | None  # works even if the forkserver has been killed
    pipe: Connection
    stack_path: Path
    started: float
    last_heartbeat: float
    deadline: float
    exit_message: Message = field(default_factory=dict)


class Supervisor:
    def __init__(
        self, jobs: list[Job], scratch: Path, hang_timeout: float, slowest_call: float = 0.0
    ) -> None:
        """`slowest_call` is the seconds that a healthy job may spend between two heartbeats."""
        self.failure: str | None = None  # why the run cannot go on
        self._jobs = {job.name: job for job in jobs}
        self._scratch, self._timeout = scratch, max(hang_timeout, 4 * slowest_call)
        self._grace = _GRACE + 2 * slowest_call
        self._waiting = list(self._jobs)
        self._children: dict[Name, _Child] = {}
        self._orders: dict[Name, str] = {}
        self._lifetimes: dict[Name, list[float]] = {name: [] for name in self._jobs}
        self._stacks_told: set[int] = set()
        self._clock, self._last_tick = 0.0, time.monotonic()

    @property
    def unfinished(self) -> set[Name]:
        return {*self._waiting, *self._children}

    def poll(self, timeout: float) -> list[Message]:
        """Wait for the jobs' own messages, and `worker_started` and `worker_died` events."""
        messages: list[Message] = []
        if self._waiting and not self.failure:  # one at a time, to react to Ctrl-C
            self._start(self._waiting.pop(0), messages)
            timeout = 0
        ready = _wait([child.pipe for child in self._children.values()], timeout)
        # This clock stops while this process does, so Ctrl-Z or system sleep is not a hang.
        now = time.monotonic()
        self._clock += min(now - self._last_tick, _LONGEST_TICK)
        self._last_tick = now
        for name, child in list(self._children.items()):
            # A dead job's pipe stays open if its environment has started processes of its own.
            if not (self._receive(child, messages) if child.pipe in ready else _is_alive(child)):
                self._receive(child, messages)
                self._reap(name, messages, hung=False)
            elif self._clock > child.deadline:
                self._reap(name, messages, hung=True)
        return messages

    def tell(self, name: Name, order: str) -> None:
        """Set a job's `link.order`, now and after any restart."""
        self._orders[name] = order
        if name in self._children:
            with suppress(OSError):
                self._children[name].pipe.send(order)

    def stop(self, names: Collection[Name]) -> list[Message]:
        """Ask these jobs to stop, and kill those that have not in time. Returns their messages."""
        messages: list[Message] = []
        self._waiting = [name for name in self._waiting if name not in names]
        for name in names:
            self.tell(name, STOP)
        children = [self._children.pop(name) for name in names if name in self._children]
        began = last_message = time.monotonic()
        running = {child.pipe: child for child in children}
        while (
            running
            and time.monotonic()
            < min(last_message, began + _MOST_GRACES * self._grace) + self._grace
        ):
            for pipe in _wait(list(running), 0.1):
                last_message = time.monotonic()
                if not self._receive(child := running[pipe], messages) or child.exit_message:
                    _kill(_process_tree(running.pop(pipe)))
        for child in running.values():
            _kill(_process_tree(child))
        for child in children:
            child.process.join(1)
            child.pipe.close()
        if not self.unfinished:
            shutil.rmtree(self._scratch, ignore_errors=True)
        return messages

    def _start(self, name: Name, messages: list[Message]) -> None:
        stack_path = self._scratch / f"{name}.txt"
        with writing(stack_path):
            self._scratch.mkdir(exist_ok=True)
            stack_path.write_bytes(b"")
        pipe, far_end = multiprocessing.Pipe()
        restarts = len(self._lifetimes[name])
        try:
            with far_end:
                arguments = (self._jobs[name], far_end, restarts, stack_path, self._timeout)
                process = start_process(run_job, *arguments)
        except (OSError, EOFError) as error:  # out of memory, or the forkserver was just killed
            self._count_death(name, 0, f"could not be started ({error!r})")
            return
        handle = None
        with suppress(psutil.NoSuchProcess):
            handle = psutil.Process(process.pid)
        now = self._clock
        deadline = now + self._timeout + _START_ALLOWANCE
        self._children[name] = _Child(process, handle, pipe, stack_path, now, now, deadline)
        if name in self._orders:
            self.tell(name, self._orders[name])
        messages.append(
            {"kind": "event", "event": "worker_started", "worker": name, "pid": process.pid}
        )

    def _receive(self, child: _Child, messages: list[Message]) -> bool:
        """Read what is waiting. False once the other end has closed."""
        try:
            while child.pipe.poll():
                message = child.pipe.recv()
                if message["kind"] == "heartbeat":
                    child.last_heartbeat, child.deadline = self._clock, self._clock + self._timeout
                elif message["kind"] in ("done", "raised", "fatal"):
                    child.exit_message = message
                else:
                    messages.append(message)
        except (EOFError, OSError):
            return False
        return True

    def _reap(self, name: Name, messages: list[Message], *, hung: bool) -> None:
        child = self._children.pop(name)
        tree = _process_tree(child)
        if hung:
            _ask_for_stack(child)
        child.process.join(1)  # wait for its own exit code
        _kill(tree)
        child.process.join(1)
        child.pipe.close()
        if child.exit_message.get("kind") == "done":
            return
        if child.exit_message.get("kind") == "fatal":
            self.failure = self.failure or child.exit_message["message"]
            return

        code, killer = child.process.exitcode, None
        stack = child.exit_message.get("stack", "").rstrip()
        if stack:
            cause = f"raised {_exception_in(stack)}"
        else:
            with suppress(OSError):
                stack = child.stack_path.read_text("utf-8", "replace").rstrip()
            with suppress(ValueError):
                killer = None if hung else signal.Signals(-(code or 0)).name
            cause = f"was killed by {killer}" if killer else f"exited with status {code}"
            if hung:
                cause = f"hung for {self._timeout:g} s (if it is only slow, raise --hang-timeout)"
        restart = self._count_death(name, child.last_heartbeat - child.started, cause)
        told = hash(stack) in self._stacks_told  # 16 workers with one bug need one traceback
        self._stacks_told.add(hash(stack))
        death = {"worker": name, "pid": child.process.pid, "signal": killer, "cause": cause}
        death |= {"stack": None if told else stack or None, "restart": restart}
        messages.append({"kind": "event", "event": "worker_died", **death})

    def _count_death(self, name: Name, lifetime: float, cause: str) -> bool:
        """Time spent hung does not count, or a job that always hangs would always restart."""
        lifetimes = self._lifetimes[name]
        lifetimes.append(lifetime)
        if len(lifetimes) >= _DEATHS and sum(lifetimes[1 - _DEATHS :]) < _DEATH_WINDOW:
            self.failure = self.failure or (
                f"Giving up: {job_name(name)} died {_DEATHS} times within {_DEATH_WINDOW:g} s. "
                f"The last time it {cause}."
            )
        if not self.failure:
            self._waiting.append(name)
        return not self.failure


def _wait(pipes: list[Connection], timeout: float) -> list[Any]:
    groups = [pipes[first : first + _MOST_HANDLES] for first in range(0, len(pipes), _MOST_HANDLES)]
    return [pipe for group in groups or [[]] for pipe in wait(group, timeout / max(1, len(groups)))]


def _exception_in(stack: str) -> str:
    """The first line after the last frame of a traceback."""
    after = stack.rpartition("\n  ")[2].splitlines()
    return after[min(1, len(after) - 1)][:200]


def _is_alive(child: _Child) -> bool:
    return child.handle is not None and child.handle.is_running()


def _ask_for_stack(child: _Child) -> None:
    with suppress(OSError, psutil.NoSuchProcess):
        if sys.platform == "win32":
            child.pipe.send(DUMP_AND_DIE)
        elif child.handle:
            child.handle.send_signal(signal.SIGUSR1)


def _process_tree(child: _Child) -> list[psutil.Process]:
    """A job's process, and any that its environment has started."""
    with suppress(psutil.NoSuchProcess):
        if child.handle:
            return [child.handle, *child.handle.children(recursive=True)]
    return []


def _kill(processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
