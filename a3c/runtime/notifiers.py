"""Waking a job that waits for something in shared memory.

A notification carries no data, so one that is lost or stale does no harm. These are sockets
because a named semaphore would outlive a run that is killed.
"""

import socket
from collections.abc import Callable
from contextlib import suppress

from a3c.runtime.job import Link, Stopped

_LONGEST_SLEEP = 0.05  # a job may die between doing the work and notifying


class Notifier:
    def __init__(self, end: socket.socket) -> None:
        self._end = end

    def notify(self) -> None:
        self._end.setblocking(False)
        with suppress(BlockingIOError, ConnectionError):  # full, or the waiter is gone
            self._end.send(b"!")

    def __del__(self) -> None:
        self._end.close()


class Waiter:
    def __init__(self, end: socket.socket) -> None:
        self._end = end

    def wait_until(self, ready: Callable[[], object], link: Link) -> None:
        """Waiting for another job is not a hang, so the heartbeat goes on."""
        self._end.settimeout(_LONGEST_SLEEP)
        while not link.order:
            link.heartbeat()
            if ready():
                return
            with suppress(TimeoutError):
                self._end.recv(4096)
        raise Stopped

    def __del__(self) -> None:
        self._end.close()


def new_notifier() -> tuple[Notifier, Waiter]:
    """Any number of jobs may hold the notifier. One holds the waiter."""
    near, far = socket.socketpair()
    if near.family in (socket.AF_INET, socket.AF_INET6):  # on Windows: TCP would hold a byte back
        near.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return Notifier(near), Waiter(far)
