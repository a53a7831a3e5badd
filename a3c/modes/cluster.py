"""Several machines under torchrun: each is a whole trainer, and one job on each averages them.

This is local SGD (Stich, 2019) in the background. No worker ever waits for the network.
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
from a3c.learning.normalisation import pooled
from a3c.runtime.counters import PLAYED
from a3c.runtime.job import Job, Link
from a3c.runtime.shared import Shared
from a3c.runtime.torchrun import Place

NAME = "averager"
_PERIOD = 0.25  # seconds between averages, at least
_CORE_SHARE = 0.05  # of one core at most, so a large model is averaged less often
_MEETING_SECONDS, _QUIET_SECONDS = 300, 10
_GOING_ON = "torchrun goes on from the last save if it has --max-restarts left; so does --resume."


def job(shared: Shared, launch: str) -> Job:
    return Job(NAME, functools.partial(average, shared, launch))


def average(shared: Shared, launch: str, link: Link) -> None:
    """Until rank 0 is told to stop. Any other machine that stops has left, and the run fails."""
    if link.life:
        raise RunError(f"The averager died, and cannot join the other machines twice. {_GOING_ON}")
    place, timeout = shared.place, 2 / 3 * shared.settings.hang_timeout
    with _group(_store(timeout), f"{launch}/{NAME}", place, timeout):
        while not (link.order and place.rank):
            link.beat()
            began, work = time.monotonic(), time.process_time()
            last = _share_counts(shared, last=bool(link.order))
            _share_observation_moments(shared)

            ours = shared.weights.clone()
            total = ours.clone()
            dist.all_reduce(total)
            # Adding the difference keeps the updates that the workers have made meanwhile.
            shared.weights.add_(total / place.machines - ours)

            if last:
                return
            period = max(_PERIOD, (time.process_time() - work) / _CORE_SHARE)
            while time.monotonic() < began + period and not link.order:
                time.sleep(_PERIOD / 5)


def _share_counts(shared: Shared, *, last: bool) -> bool:
    """Tell the others what we have played, and of our rewards. True if this is the last round."""
    played, moments = shared.counters.played_here(), shared.return_moments
    ours = torch.cat([torch.tensor([last, *played], dtype=moments.dtype), moments[:-1].sum(0)])
    rows = [torch.empty_like(ours) for _ in range(shared.place.machines)]
    dist.all_gather(rows, ours)
    shared.machine_steps[:] = torch.stack(rows)[:, 1 + PLAYED.index("steps")]
    others = torch.stack([row for k, row in enumerate(rows) if k != shared.place.rank]).sum(0)
    _, elsewhere, moments[-1] = others.split([1, len(PLAYED), moments.shape[1]])
    shared.counters.set_played_elsewhere(elsewhere.tolist())
    return bool(rows[0][0])


def _share_observation_moments(shared: Shared) -> None:
    """Each machine sends what its own workers have seen since the launch."""
    table = shared.observation_moments.numpy()
    ours = torch.from_numpy(pooled(table[: shared.settings.workers]))
    rows = [torch.empty_like(ours) for _ in range(shared.place.machines)]
    dist.all_gather(rows, ours)
    del rows[shared.place.rank]
    table[shared.settings.workers] = pooled(torch.stack(rows).numpy())


@contextmanager
def meeting(place: Place) -> Iterator[str]:
    """Inside, the machines' parents form torch's default group. Gives this launch's name.

    torchrun's store outlives a restart, and the machines do not count restarts alike. So rank 0
    makes up a name for each launch, and gives it to whoever asks under a new name of their own.
    """
    store, name = _store(_MEETING_SECONDS), uuid.uuid4().hex
    if place.rank:
        with _losses_explained():
            store.set(f"a3c/asking/{place.rank}", name)
        name = _take(store, f"a3c/answer/{name}", 0)
    else:
        asking = [_take(store, f"a3c/asking/{k}", k) for k in range(1, place.machines)]
        with _losses_explained():
            for each in asking:
                store.set(f"a3c/answer/{each}", name)
    with _group(store, name, place, _MEETING_SECONDS):
        yield name


def _take(store: Store, key: str, writer: int) -> str:
    began, told = time.monotonic(), False
    with _losses_explained():
        while not store.check([key]):  # torch's own wait is deaf to Ctrl-C
            if (waited := time.monotonic() - began) > _MEETING_SECONDS:
                raise RunError(f"Machine {writer} has not turned up in {_MEETING_SECONDS} s.")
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
def _group(store: Store, name: str, place: Place, timeout: float) -> Iterator[None]:
    with _losses_explained():
        dist.init_process_group(
            "gloo",
            store=PrefixStore(f"a3c/{name}", store),
            rank=place.rank,
            world_size=place.machines,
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
