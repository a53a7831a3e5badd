"""Which mode and how many workers suit this machine? Real jobs run for a few seconds each."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from a3c.api.plan import Plan
from a3c.errors import RunError
from a3c.modes import JOBS
from a3c.runtime import machine
from a3c.runtime.shared import Shared
from a3c.runtime.supervisor import Supervisor
from a3c.settings import Settings

TIMED_SECONDS = 5.0


def candidates(gpu_ids: tuple[int, ...], cores: int) -> Iterator[dict[str, Any]]:
    """Only the workers vary. More environments each would be faster still, and learn less."""
    yield {"mode": "hogwild", "workers": cores, "gpu_ids": (-1,)}
    if max(gpu_ids) >= 0:
        for workers in sorted({max(1, cores // 2), cores}):
            yield {"mode": "hogwild", "workers": workers, "gpu_ids": gpu_ids}
    # An actor sleeps while it waits for its actions, so there may be room for more than one a core.
    for workers in sorted({max(1, cores - 2), cores, cores * 3 // 2}):
        yield {"mode": "ga3c", "workers": workers, "gpu_ids": gpu_ids}


def steps_per_second(plan: Plan, seconds: float = TIMED_SECONDS) -> float:
    """With no evaluator and no run folder. The clock starts once everyone has warmed up."""
    settings, shared = plan.settings, Shared(plan.settings, plan.start)
    jobs = JOBS[settings.mode](shared, plan.devices, machine.usable_cores())
    with tempfile.TemporaryDirectory() as scratch:
        supervisor = Supervisor(jobs, Path(scratch, "stacks"), settings.hang_timeout)
        try:
            while not _warm(shared, settings):
                _poll(supervisor)
            began, before = time.perf_counter(), shared.counters.steps
            while time.perf_counter() < began + seconds or shared.counters.steps == before:
                _poll(supervisor)
            return (shared.counters.steps - before) / (time.perf_counter() - began)
        finally:
            supervisor.stop(supervisor.unfinished)


def _warm(shared: Shared, settings: Settings) -> bool:
    return shared.counters.updates >= 2 and min(shared.counters.rollouts[: settings.workers]) >= 2


def _poll(supervisor: Supervisor) -> None:
    supervisor.poll(0.05)
    if supervisor.failure:
        raise RunError(supervisor.failure)
