"""Which mode and how many workers suit this machine? Real jobs run for a few seconds each."""

import json
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from a3c.api.plan import Plan, varied
from a3c.errors import InputError, RunError
from a3c.modes import JOBS
from a3c.runtime import machine
from a3c.runtime.shared import Shared
from a3c.runtime.supervisor import Supervisor
from a3c.settings import Settings, flag

TIMED_SECONDS = 5.0

Flags = dict[str, Any]


def candidates(given: Flags) -> Iterator[Flags]:
    """Only the workers vary. More environments each would be faster still, and learn less."""
    cores = machine.usable_cores()
    on_gpu = given["gpu_ids"] if machine.uses_gpu(given["gpu_ids"]) else None
    sizes: list[tuple[str, tuple[int, ...], list[int]]] = [("hogwild", (-1,), [cores])]
    if on_gpu:
        sizes.append(("hogwild", on_gpu, [cores // 2, cores]))
    # The predictor and the learner need some time too.
    sizes.append(("ga3c", on_gpu or (-1,), [cores - 2, cores]))
    for mode, gpu_ids, counts in sizes:
        for workers in sorted({given.get("workers", max(1, count)) for count in counts}):
            yield {"mode": mode, "workers": workers, "gpu_ids": gpu_ids}


def timings(plan: Plan, given: Flags) -> Iterator[tuple[Flags, float | str]]:
    """Each candidate with its steps per second, or with the reason why it cannot run."""
    for flags in candidates(given):
        try:
            yield (
                flags,
                steps_per_second(
                    replace(varied(plan.start, given | flags), slowest_call=plan.slowest_call)
                ),
            )
        except (InputError, RunError) as error:
            yield flags, str(error)


def words(flags: Flags) -> list[str]:
    """As they are typed."""
    found = []
    for name, value in flags.items():
        values = value if isinstance(value, tuple) else [value]
        found += [flag(name), *(json.dumps(v) if isinstance(v, dict) else str(v) for v in values)]
    return found


def steps_per_second(plan: Plan) -> float:
    """With no evaluator and no run folder. The clock starts once everyone has warmed up."""
    settings, shared = plan.settings, Shared(plan.settings, plan.start)
    jobs = JOBS[settings.mode](shared, plan.devices, machine.usable_cores())
    with tempfile.TemporaryDirectory() as scratch:
        supervisor = Supervisor(
            jobs, Path(scratch, "stacks"), settings.hang_timeout, plan.slowest_call
        )
        try:
            while not _warm(shared, settings):
                _poll(supervisor)
            deadline, before = time.monotonic() + TIMED_SECONDS, shared.counters.totals()
            while time.monotonic() < deadline or shared.counters.steps == before["steps"]:
                _poll(supervisor)
            # Steps arrive a rollout at a time, so the workers' own clocks are steadier than ours.
            new = {name: total - before[name] for name, total in shared.counters.totals().items()}
            seconds = new["env_seconds"] + new["act_seconds"] + new["learn_seconds"]
            return settings.workers * new["steps"] / seconds
        finally:
            supervisor.stop(supervisor.unfinished)


def _warm(shared: Shared, settings: Settings) -> bool:
    return shared.counters.updates >= 2 and min(shared.counters.rollouts[: settings.workers]) >= 2


def _poll(supervisor: Supervisor) -> None:
    supervisor.poll(0.05)
    if supervisor.failure:
        raise RunError(supervisor.failure)
