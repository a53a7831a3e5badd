"""`doctor`: a check of the machine and an environment before training, or of a run after it."""

import functools
import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from a3c.api import autotune
from a3c.api.capacity import size
from a3c.api.plan import Plan, new_run, settings_with
from a3c.envs.boundary import guarded
from a3c.envs.probe import play_randomly
from a3c.errors import InputError, RunError
from a3c.runs import formatting, records
from a3c.runs.folder import RunFolder
from a3c.runs.run_report import RunReport
from a3c.runtime import machine
from a3c.runtime.seeding import global_generators
from a3c.settings import parse


def check_run(path: Path) -> list[str]:
    metrics = path if path.suffix == ".jsonl" else RunFolder.at(path).metrics
    if not metrics.exists():
        raise InputError(f"There is no run at {path}. A run is a folder in logs/<Env>/.")
    try:
        return [f"Run: {metrics.parent}", *RunReport.of(records.read(metrics)).lines()]
    except (KeyError, TypeError) as error:
        raise InputError(f"{metrics} is not a whole record of an a3c run: {error!r}.") from None


def check_environment(flags: dict[str, Any]) -> Iterator[str]:
    typed = parse(flags)
    speeds: dict[str, float] = {}
    with machine.one_thread():
        # With --gpu-ids, what fits where is for the timings to find.
        _, no_gpu = machine.choose_devices(typed.get("gpu_ids", (-1,)), required=False)
        modest = {"workers": 1, "gpu_ids": (-1,)} if "gpu_ids" in typed else {}
        plan = new_run(typed | modest)
        problems = [*plan.warnings.values(), *filter(None, [no_gpu])]
        yield "Machine"
        yield from _indented(_machine(plan))
        with guarded(plan.settings.env):
            yield "Environment"
            yield from _indented(_environment(plan, problems))
            yield "Speed"
            yield from _indented(
                _modes(plan, typed, speeds) if "gpu_ids" in typed else _speed(plan)
            )
    yield from (f"WARNING: {problem}" for problem in problems)
    verdict = "see the warnings above" if problems else "ready to train"
    if speeds:
        yield f"Verdict: {verdict}. The fastest command is:"
        yield f"  python main.py {max(speeds, key=speeds.__getitem__)}"
    elif "gpu_ids" in typed:
        raise RunError("None of the modes could run; see above.")
    else:
        variant = functools.partial(settings_with, plan.settings, plan.start)
        workers = plan.capacity.most_workers(machine.usable_cores(), variant)
        yield f"Verdict: {verdict}. Recommended: --workers {workers}"


def _indented(lines: Iterator[str]) -> Iterator[str]:
    return (f"  {line}" for line in lines)


def _machine(plan: Plan) -> Iterator[str]:
    needs = plan.capacity.needs(plan.settings)
    yield f"Cores: {machine.usable_cores()} usable"
    yield f"Memory: {size(machine.usable_memory())} free, about {size(needs.memory['cpu'])} needed"
    if (free := machine.free_shared_memory()) is not None:
        yield f"/dev/shm: {size(free)} free, {size(needs.shared)} needed"
    gpus = [f"{gpu}: {torch.cuda.get_device_name(gpu)}" for gpu in range(machine.gpu_count())]
    yield f"GPU: {', '.join(gpus) or 'none usable'} (torch {torch.__version__})"


def _environment(plan: Plan, problems: list[str]) -> Iterator[str]:
    start, samples = plan.start.checkpoint, []
    config, spec = start.env, start.spec
    yield formatting.environment_line(config.facts(spec.observations, spec.actions))
    for _ in range(2):
        with global_generators(plan.settings.seed), start.env_factory()() as env:
            samples.append(play_randomly(env, seed=plan.settings.seed))
    observations, rewards = samples[0].observations, samples[0].rewards
    if config.atari:  # any other environment's first line has said it
        yield f"Observations: {spec.observations}"

    steps, rewarded = len(rewards), np.count_nonzero(rewards)
    yield f"Rewards in {rewarded:,} of {steps:,} random steps: {min(rewards):g} to {max(rewards):g}"
    changes = np.count_nonzero((observations[1:] != observations[:-1]).reshape(steps, -1).any(1))
    yield f"Observations changed in {changes:,} steps; episodes ended: {len(samples[0].returns):,}"
    shared = min(len(sample.observations) for sample in samples)
    same = np.array_equal(observations[:shared], samples[1].observations[:shared], equal_nan=True)
    yield f"Seeding: one seed gives {'the same episode' if same else 'different episodes'} twice"

    sparse = "That is normal for a sparse game." if config.atari else "Does a wrapper drop it?"
    checks = [
        (
            rewarded,
            f"Random play saw no reward, so learning will be slow to start at best. {sparse}",
        ),
        (changes, "The observations never change, so the agent would have no information."),
        (np.isfinite(rewards).all(), "Some rewards are not finite."),
        (np.isfinite(observations).all(), "Some observations are not finite."),
        (same, "Runs will not repeat. Call super().reset(seed=seed), and use self.np_random."),
    ]
    problems.extend(problem for passed, problem in checks if not passed)


def _modes(plan: Plan, typed: dict[str, Any], speeds: dict[str, float]) -> Iterator[str]:
    """Fills `speeds`, by the flags of the whole command."""
    for flags, speed in autotune.timings(plan, typed):
        tried = shlex.join(autotune.words(flags))
        if isinstance(speed, str):
            yield f"{tried}: {speed}"
        else:
            speeds[shlex.join(autotune.words({"env": plan.settings.env} | typed | flags))] = speed
            yield f"{tried}: {speed:,.0f} steps per second"


def _speed(plan: Plan) -> Iterator[str]:
    workers = plan.settings.workers
    speed, shares = autotune.measure(replace(plan, settings=replace(plan.settings, workers=1)))
    yield f"One worker on {plan.devices[0]}: {speed:,.0f} steps per second"
    yield "Time: {:.0%} environment, {:.0%} acting, {:.0%} learning".format(*shares)
    most = speed * min(workers, machine.usable_cores())
    yield f"{formatting.count(workers, 'worker')}: at most {most:,.0f} steps per second"
