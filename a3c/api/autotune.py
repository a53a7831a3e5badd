"""Timing real jobs for a few seconds, to find the fastest mode and number of workers."""

import json
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from a3c.api.plan import Plan, checked, settings_with
from a3c.errors import InputError, RunError
from a3c.modes import MODES
from a3c.runtime import machine
from a3c.runtime.shared import Shared
from a3c.runtime.supervisor import Supervisor
from a3c.settings import OPTIONS, flag

TIMED_SECONDS = 5.0
PHASES = ("env", "act", "learn")
Flags = dict[str, Any]


def candidates(typed: Flags) -> Iterator[Flags]:
    """Only the workers vary. More environments each would be faster still, and learn less."""
    on_gpu = machine.uses_gpu(typed["gpu_ids"])
    for name, mode in MODES.items():
        # Central processes are for a GPU, so they are tried on the CPU only where there is none.
        devices = [typed["gpu_ids"]] * on_gpu + [(-1,)] * (not (on_gpu and mode.CENTRAL))
        for gpu_ids in devices:
            counts = mode.worker_counts(machine.usable_cores(), gpu_ids != (-1,))
            for workers in sorted({typed.get("workers", max(1, count)) for count in counts}):
                yield {"mode": name, "workers": workers, "gpu_ids": gpu_ids}


def timings(plan: Plan, typed: Flags) -> Iterator[tuple[Flags, float | str]]:
    """Each candidate with its steps per second, or with the reason why it cannot run."""
    for flags in candidates(typed):
        try:
            settings = settings_with(plan.settings, plan.start, flags)
            yield flags, measure(checked(settings, plan.start))[0]
        except (InputError, RunError) as error:
            yield flags, str(error)


def words(flags: Flags) -> list[str]:
    """As they are typed."""
    found = []
    for name, value in flags.items():
        if OPTIONS[name].kind.repeats:
            found += [word for each in value for word in (flag(name), each)]
            continue
        values = value if isinstance(value, tuple) else [value]
        found += [flag(name), *(json.dumps(v) if isinstance(v, dict) else str(v) for v in values)]
    return found


def measure(plan: Plan) -> tuple[float, list[float]]:
    """Steps per second, and each phase's share of the time, with no evaluator and no run folder."""
    settings, shared = plan.settings, Shared(plan.settings, plan.start.checkpoint)
    jobs = MODES[settings.mode].jobs(shared, plan.devices, machine.usable_cores())
    counters, timeouts = shared.counters, (settings.hang_timeout, plan.start.slowest_call)
    with tempfile.TemporaryDirectory() as scratch:
        supervisor = Supervisor(jobs, Path(scratch, "stacks"), *timeouts)
        try:
            while min(counters.updates, *counters.rollouts[: settings.workers]) < 2:  # warming up
                _poll(supervisor)
            deadline, before = time.monotonic() + TIMED_SECONDS, counters.totals()
            while time.monotonic() < deadline or counters.steps == before["steps"]:
                _poll(supervisor)
            new = {name: total - before[name] for name, total in counters.totals().items()}
        finally:
            supervisor.stop(supervisor.unfinished)
    # Steps arrive a rollout at a time, so the workers' own clocks are steadier than ours.
    seconds = [new[f"{phase}_seconds"] for phase in PHASES]
    return settings.workers * new["steps"] / sum(seconds), [x / sum(seconds) for x in seconds]


def _poll(supervisor: Supervisor) -> None:
    supervisor.poll(0.05)
    if supervisor.failure:
        raise RunError(supervisor.failure)
