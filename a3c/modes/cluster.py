"""Several machines under torchrun: each is a whole trainer, and one job on each combines their
changes to the weights. It runs in the background, so no worker ever waits for the network.
"""

import functools
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import torch
import torch.distributed as dist
from torch.distributed import PrefixStore, Store, rendezvous  # type: ignore[attr-defined]

from a3c.errors import RunError
from a3c.models.normalisation import pooled
from a3c.runtime.counters import COLLECTED
from a3c.runtime.job import Job, Link
from a3c.runtime.machine import usable_cores
from a3c.runtime.shared import Shared
from a3c.runtime.torchrun import DistInfo

NAME = "averager"
_PERIOD = 0.1  # seconds between rounds, at least
_CPU_SHARE = 0.05  # of the machine's cores at most, so a large model has fewer rounds
_RENDEZVOUS_SECONDS, _QUIET_SECONDS = 300, 10
_GOING_ON = "torchrun goes on from the last save if it has --max-restarts left; so does --resume."


def job(shared: Shared, launch: str) -> Job:
    return Job(NAME, functools.partial(average, shared, launch))


def average(shared: Shared, launch: str, link: Link) -> None:
    """Until rank 0 is told to stop. Any other machine that stops has left, and the run fails."""
    if link.restarts:
        raise RunError(f"The averager died, and cannot join the other machines twice. {_GOING_ON}")
    info, timeout = shared.dist_info, 2 / 3 * shared.settings.hang_timeout
    allowed_cores = _CPU_SHARE * usable_cores()
    with _group(_store(timeout), f"{launch}/{NAME}", info, timeout):
        common = shared.weights / info.machines  # the weights that all have agreed on
        dist.all_reduce(common)
        while not (link.order and info.rank):
            link.heartbeat()
            began, work = time.monotonic(), time.process_time()
            last = _share_counts(shared, last=bool(link.order))
            _share_observation_moments(shared)

            ours = shared.weights.clone()
            common += combined(ours - common)
            # Adding the difference keeps the updates that the workers have made meanwhile.
            shared.weights.add_(common - ours)

            if last:
                return
            period = max(_PERIOD, (time.process_time() - work) / allowed_cores)
            while time.monotonic() < began + period and not link.order:
                time.sleep(_PERIOD / 5)


def combined(change: torch.Tensor) -> torch.Tensor:
    """The sum of the machines' changes if they are orthogonal, and their mean if they are equal.

    A plain mean would lose most of what the machines have learned separately. A plain sum would
    overshoot where they have all learned the same. The idea is Adasum's (Maleki et al., 2021).
    """
    message = torch.cat([change, change.square().sum()[None]])
    dist.all_reduce(message)
    total, sum_of_squares = message[:-1], message[-1]
    square_of_sum = total.square().sum()
    return total * (sum_of_squares / square_of_sum) if square_of_sum > sum_of_squares else total


def _share_counts(shared: Shared, *, last: bool) -> bool:
    """Tell the others our counters and return moments. True if this is the last round."""
    collected, moments = shared.counters.collected_here(), shared.return_moments
    ours = torch.cat([torch.tensor([last, *collected], dtype=moments.dtype), moments[:-1].sum(0)])
    rows = [torch.empty_like(ours) for _ in range(shared.dist_info.machines)]
    dist.all_gather(rows, ours)
    shared.machine_steps[:] = torch.stack(rows)[:, 1 + COLLECTED.index("steps")]
    others = torch.stack([row for k, row in enumerate(rows) if k != shared.dist_info.rank]).sum(0)
    _, elsewhere, moments[-1] = others.split([1, len(COLLECTED), moments.shape[1]])
    shared.counters.set_collected_elsewhere(elsewhere.tolist())
    return bool(rows[0][0])


def _share_observation_moments(shared: Shared) -> None:
    """Each machine sends what its own workers have seen since the launch."""
    table = shared.observation_moments.numpy()
    ours = torch.from_numpy(pooled(table[: shared.settings.workers]))
    rows = [torch.empty_like(ours) for _ in range(shared.dist_info.machines)]
    dist.all_gather(rows, ours)
    del rows[shared.dist_info.rank]
    table[shared.settings.workers] = pooled(torch.stack(rows).numpy())


@contextmanager
def joined_group(info: DistInfo) -> Iterator[str]:
    """Inside, the machines' parents form torch's default group. Gives this launch's name.

    torchrun's store outlives a restart, and the machines do not count restarts alike. So rank 0
    makes up a name for each launch, and gives it to whoever asks under a new name of their own.
    """
    store, name = _store(_RENDEZVOUS_SECONDS), uuid.uuid4().hex
    if info.rank:
        with _losses_explained():
            store.set(f"a3c/asking/{info.rank}", name)
        name = _take(store, f"a3c/answer/{name}", 0)
    else:
        asking = [_take(store, f"a3c/asking/{k}", k) for k in range(1, info.machines)]
        with _losses_explained():
            for each in asking:
                store.set(f"a3c/answer/{each}", name)
    with _group(store, name, info, _RENDEZVOUS_SECONDS):
        yield name


def _take(store: Store, key: str, writer: int) -> str:
    began, told = time.monotonic(), False
    with _losses_explained():
        while not store.check([key]):  # torch's own wait ignores Ctrl-C
            if (waited := time.monotonic() - began) > _RENDEZVOUS_SECONDS:
                raise RunError(f"Machine {writer} has not joined within {_RENDEZVOUS_SECONDS} s.")
            if waited > _QUIET_SECONDS and not told:
                print(f"Waiting for machine {writer}. Look at its output.", file=sys.stderr)
                told = True
            time.sleep(0.05)
        value = store.get(key).decode()
        store.delete_key(key)
    return value


def _store(timeout: float) -> Store:
    with _losses_explained():
        store: Store = next(rendezvous("env://", timeout=timedelta(seconds=timeout)))[0]
    return store


@contextmanager
def _group(store: Store, name: str, info: DistInfo, timeout: float) -> Iterator[None]:
    with _losses_explained():
        dist.init_process_group(
            "gloo",
            store=PrefixStore(f"a3c/{name}", store),
            rank=info.rank,
            world_size=info.machines,
            timeout=timedelta(seconds=timeout),
        )
        try:
            yield
        finally:
            dist.destroy_process_group()


@contextmanager
def _losses_explained() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if not (isinstance(error, dist.DistError) or "gloo" in str(error).lower()):
            raise
        raise RunError(
            f"Another machine has died, hangs or cannot be reached. {_GOING_ON} If they never met, "
            f"set GLOO_SOCKET_IFNAME to their network's interface. torch says: {error!s:.300}"
        ) from None
