"""Waking a job that waits for something in shared memory.

A ring carries no news, so one that is lost, or meant for a job that has since died, does no harm.
These are sockets because a named semaphore would outlive a run that is killed.
"""

import socket
from collections.abc import Callable
from contextlib import suppress

from a3c.runtime.job import Link, Stopped

_LONGEST_SLEEP = 0.05  # a job may die between doing the work and ringing


class Button:
    def __init__(self, end: socket.socket) -> None:
        self._end = end

    def ring(self) -> None:
        self._end.setblocking(False)
        with suppress(BlockingIOError, ConnectionError):  # full of unheard rings, or hung up
            self._end.send(b"!")

    def __del__(self) -> None:
        self._end.close()


class Bell:
    def __init__(self, end: socket.socket) -> None:
        self._end = end

    def wait_until(self, ready: Callable[[], object], link: Link) -> None:
        """Waiting for another job is no hang of this one's, so it goes on beating."""
        self._end.settimeout(_LONGEST_SLEEP)
        while not link.order:
            link.beat()
            if ready():
                return
            with suppress(TimeoutError):
                self._end.recv(4096)
        raise Stopped

    def __del__(self) -> None:
        self._end.close()


def new_bell() -> tuple[Button, Bell]:
    """Any number of jobs may hold the button. One holds the bell."""
    near, far = socket.socketpair()
    if near.family in (socket.AF_INET, socket.AF_INET6):  # on Windows: TCP would hold a byte back
        near.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return Button(near), Bell(far)
