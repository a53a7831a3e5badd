"""Requests and responses between many clients and one server, in shared memory.

Anyone can be killed at any instant, so there is no lock. A client writes its request, and then
raises the number `posted`. The server reads that number, writes the response, and then copies the
number to `served`. The numbers outlive the processes: a new server finds what is still waiting,
and a new client never takes the response to its predecessor's last request for its own.
"""

import threading
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch

from a3c.arrays import Array, Arrays
from a3c.runtime.job import Link
from a3c.runtime.notifiers import Notifier, Waiter, new_notifier


class Slots:
    """A row for each client: `posted`, `served`, a request and a response."""

    def __init__(self, clients: int, request: Arrays, response: Arrays) -> None:
        row = [
            (part, [(name, array.dtype, array.shape) for name, array in arrays.items()])
            for part, arrays in [("request", request), ("response", response)]
        ]
        self._row = np.dtype([("posted", np.int64), ("served", np.int64), *row], align=True)
        self._bytes = torch.zeros(clients * self._row.itemsize, dtype=torch.uint8).share_memory_()

    @cached_property
    def rows(self) -> Array:
        """Made on first use, in the job's own process: pickling would copy a view."""
        return np.asarray(self._bytes.numpy().view(self._row))

    def view(self, part: str, index: int | slice = slice(None)) -> Arrays:
        """The "request" or "response" arrays of one client, or else of all, along a first axis."""
        return {name: self.rows[part][name][index] for name in self._row[part].names or ()}


class Client:
    def __init__(self, slots: Slots, index: int, server: Notifier, waiter: Waiter) -> None:
        self._slots, self._index, self._server, self._waiter = slots, index, server, waiter

    @cached_property
    def request(self) -> Arrays:
        return self._slots.view("request", self._index)

    @cached_property
    def response(self) -> Arrays:
        return self._slots.view("response", self._index)

    def post(self) -> None:
        _fence()
        self._slots.rows["posted"][self._index] += 1
        self._server.notify()

    def wait(self, link: Link) -> None:
        """Until the latest request has been served."""
        row = self._slots.rows[self._index]
        self._waiter.wait_until(lambda: row["served"] == row["posted"], link)
        _fence()


class Server:
    def __init__(self, slots: Slots, waiter: Waiter, clients: Sequence[Notifier]) -> None:
        self.slots, self._waiter, self._clients = slots, waiter, clients

    def waiting(self, link: Link) -> tuple[Array, Array]:
        """Once there are any: the clients that wait, and the numbers of their requests."""
        posted, served = self.slots.rows["posted"], self.slots.rows["served"]
        self._waiter.wait_until(lambda: (posted != served).any(), link)
        numbers = posted.copy()
        clients = np.flatnonzero(numbers != served)
        _fence()
        return clients, numbers[clients]

    def release(self, clients: Array, numbers: Array) -> None:
        _fence()
        self.slots.rows["served"][clients] = numbers
        for client in clients:
            self._clients[client].notify()


def connect(
    jobs: int, each: int, request: Arrays, response: Arrays
) -> tuple[Server, list[list[Client]]]:
    """A server, and `each` clients for every job. The arrays are examples of shape and type."""
    slots, (to_server, server_waiter) = Slots(jobs * each, request, response), new_notifier()
    to_jobs, waiters = zip(*(new_notifier() for _ in range(jobs)), strict=True)
    clients = [
        [Client(slots, job * each + k, to_server, waiter) for k in range(each)]
        for job, waiter in enumerate(waiters)
    ]
    return Server(slots, server_waiter, [job for job in to_jobs for _ in range(each)]), clients


def _fence() -> None:
    """ARM may reorder reads and writes, but not across the release of a lock and its retaking."""
    lock = threading.Lock()
    for _ in range(2):
        with lock:
            pass
