"""Questions and answers between many clients and one server, in shared memory. Nothing is pickled.

Anyone can be killed at any instant, so there is no lock. A client writes its question, and then
raises the number `posted`. The server reads that number, writes the answer, and then copies the
number to `served`. The numbers outlive the processes: a new server finds what is still waiting,
and a new client never takes the answer to its predecessor's last question for its own.
"""

import threading
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch

from a3c.arrays import Array
from a3c.runtime.bells import Bell, Button, new_bell
from a3c.runtime.job import Link

Arrays = Sequence[Array]


class _Columns(NamedTuple):
    posted: Array
    served: Array
    questions: Arrays
    answers: Arrays


class _Table:
    """A row for each client: `posted`, `served`, a question and an answer."""

    def __init__(self, clients: int, question: Arrays, answer: Arrays) -> None:
        arrays = [*np.zeros(2, np.int64), *question, *answer]
        self._row = np.dtype([("", array.dtype, array.shape) for array in arrays], align=True)
        self._bytes = torch.zeros(clients * self._row.itemsize, dtype=torch.uint8).share_memory_()
        self._answer_from = len(question)

    @cached_property
    def columns(self) -> _Columns:
        """Made on first use, in the job's own process: pickling would copy a view."""
        rows = self._bytes.numpy().view(self._row)
        posted, served, *rest = (rows[name] for name in self._row.names or ())
        return _Columns(posted, served, rest[: self._answer_from], rest[self._answer_from :])


class Client:
    def __init__(self, table: _Table, index: int, server: Button, bell: Bell) -> None:
        self._table, self._index, self._server, self._bell = table, index, server, bell

    @cached_property
    def question(self) -> Arrays:
        return [column[self._index] for column in self._table.columns.questions]

    @cached_property
    def answer(self) -> Arrays:
        return [column[self._index] for column in self._table.columns.answers]

    def post(self) -> None:
        _fence()
        self._table.columns.posted[self._index] += 1
        self._server.ring()

    def wait(self, link: Link) -> None:
        """Until the latest question has been served."""
        posted, served, _, _ = self._table.columns
        self._bell.wait_until(lambda: served[self._index] == posted[self._index], link)
        _fence()


class Server:
    def __init__(self, table: _Table, bell: Bell, clients: Sequence[Button]) -> None:
        self._table, self._bell, self._clients = table, bell, clients

    @property
    def questions(self) -> Arrays:
        """The first axis is the client."""
        return self._table.columns.questions

    @property
    def answers(self) -> Arrays:
        return self._table.columns.answers

    def waiting(self, link: Link) -> tuple[Array, Array]:
        """Once there are any: the clients that wait, and the numbers of their questions."""
        posted, served, _, _ = self._table.columns
        self._bell.wait_until(lambda: (posted != served).any(), link)
        numbers = posted.copy()
        clients = np.flatnonzero(numbers != served)
        _fence()
        return clients, numbers[clients]

    def release(self, clients: Array, numbers: Array) -> None:
        _fence()
        self._table.columns.served[clients] = numbers
        for client in clients:
            self._clients[client].ring()


def connect(
    jobs: int, each: int, question: Arrays, answer: Arrays
) -> tuple[Server, list[list[Client]]]:
    """A server, and `each` clients for every job. The arrays are examples of shape and type."""
    table, (to_server, server_bell) = _Table(jobs * each, question, answer), new_bell()
    buttons, bells = zip(*(new_bell() for _ in range(jobs)), strict=True)
    clients = [
        [Client(table, job * each + k, to_server, bell) for k in range(each)]
        for job, bell in enumerate(bells)
    ]
    return Server(table, server_bell, [button for button in buttons for _ in range(each)]), clients


def _fence() -> None:
    """ARM may reorder reads and writes, but not across the release of a lock and its retaking."""
    lock = threading.Lock()
    for _ in range(2):
        with lock:
            pass
