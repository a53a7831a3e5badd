"""`doctor`: a check of the machine and an environment before training, or of a run after it."""

import shlex
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import torch

from a3c.api import sizing
from a3c.api.plan import Plan, new_run
from a3c.envs.batch import EnvBatch
from a3c.envs.boundary import guarded
from a3c.envs.probe import play_randomly
from a3c.errors import InputError, RunError
from a3c.learning.learner import Learner
from a3c.learning.optimizer import Optimizer, new_moments
from a3c.learning.policy import ModelPolicy
from a3c.learning.rollout import Actor
from a3c.runs import prose, records
from a3c.runs.folder import RunFolder
from a3c.runs.review import Review
from a3c.runtime import capacity, machine
from a3c.runtime.capacity import size
from a3c.runtime.shared import Shared
from a3c.runtime.streams import global_generators
from a3c.settings import parse

_TIMED_SECONDS = 3.0


def check_run(path: Path) -> list[str]:
    metrics = path if path.suffix == ".jsonl" else RunFolder.at(path).metrics
    if not metrics.exists():
        raise InputError(f"There is no run at {path}. A run is a folder in logs/<Env>/.")
    try:
        return [f"Run: {metrics.parent}", *Review.of(records.read(metrics)).lines()]
    except (KeyError, TypeError) as error:
        raise InputError(f"{metrics} is not a whole record of an a3c run: {error!r}.") from None


def check_environment(flags: dict[str, Any]) -> Iterator[str]:
    typed = parse(flags)
    speeds: dict[str, float] = {}
    with machine.one_thread():
        # With --gpu-ids, what fits where is for the timings to find.
        _, no_gpu = machine.choose_devices(typed.get("gpu_ids", (-1,)), required=False)
        modest = {"workers": 1, "gpu_ids": (-1,)} if "gpu_ids" in typed else {}
        plan = new_run(typed | modest, typed)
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
        fitting = capacity.workers_that_fit(plan.settings, plan.start.model.architecture)
        yield f"Verdict: {verdict}. Recommended: --workers {min(machine.usable_cores(), fitting)}"


def _indented(lines: Iterator[str]) -> Iterator[str]:
    return (f"  {line}" for line in lines)


def _machine(plan: Plan) -> Iterator[str]:
    arguments = (plan.settings, plan.start.model.architecture)
    yield f"Cores: {machine.usable_cores()} usable"
    yield (
        f"Memory: {size(machine.usable_memory())} available; "
        f"a worker needs about {size(capacity.worker_bytes(*arguments))}"
    )
    if (free := machine.free_shared_memory()) is not None:
        yield f"/dev/shm: {size(free)} free, {size(capacity.shared_bytes(*arguments))} needed"
    gpus = [f"{gpu}: {torch.cuda.get_device_name(gpu)}" for gpu in range(machine.gpu_count())]
    yield f"GPU: {', '.join(gpus) or 'none usable'} (torch {torch.__version__})"


def _environment(plan: Plan, problems: list[str]) -> Iterator[str]:
    task, architecture, samples = plan.start.task, plan.start.model.architecture, []
    yield prose.environment_line(task.facts(architecture.observations, architecture.actions))
    for _ in range(2):
        make = Shared(plan.settings, plan.start).environment()[1]
        with global_generators(plan.settings.seed), make() as env:
            samples.append(play_randomly(env, seed=plan.settings.seed))
    seen, rewards = samples[0].observations, samples[0].rewards
    if task.rules:  # any other environment's first line has said it
        yield f"Observations: {architecture.observations}"

    steps, paid = len(rewards), np.count_nonzero(rewards)
    yield f"Rewards in {paid:,} of {steps:,} random steps: {min(rewards):g} to {max(rewards):g}"
    changes = np.count_nonzero((seen[1:] != seen[:-1]).reshape(steps, -1).any(1))
    yield f"Observations changed in {changes:,} of them; games ended: {len(samples[0].scores):,}"
    shared = min(len(sample.observations) for sample in samples)
    same = np.array_equal(seen[:shared], samples[1].observations[:shared], equal_nan=True)
    yield f"Seeding: one seed gives {'the same game' if same else 'different games'} twice"

    sparse = "That is normal for a sparse game." if task.rules else "Does a wrapper drop it?"
    checks = [
        (paid, f"Random play saw no reward, so learning will be slow to start at best. {sparse}"),
        (changes, "The observations never change, so the agent would be blind."),
        (np.isfinite(rewards).all(), "Some rewards are not finite."),
        (np.isfinite(seen).all(), "Some observations are not finite."),
        (same, "Runs will not repeat. Call super().reset(seed=seed), and use self.np_random."),
    ]
    problems.extend(problem for passed, problem in checks if not passed)


def _modes(plan: Plan, typed: dict[str, Any], speeds: dict[str, float]) -> Iterator[str]:
    """Fills `speeds`, by the flags of the whole command."""
    for flags, speed in sizing.timings(plan, typed):
        tried = shlex.join(sizing.words(flags))
        if isinstance(speed, str):
            yield f"{tried}: {speed}"
        else:
            speeds[shlex.join(sizing.words({"env": plan.settings.env} | typed | flags))] = speed
            yield f"{tried}: {speed:,.0f} steps per second"


def _speed(plan: Plan) -> Iterator[str]:
    """One worker's loop, in this process."""
    settings, shared = plan.settings, Shared(plan.settings, plan.start)
    model, rng = shared.local_model(plan.devices[0]), np.random.default_rng(settings.seed)
    learner = Learner(model, settings)
    moments = new_moments(settings, len(shared.weights))
    optimizer = Optimizer(settings, model, shared.weights, moments)
    with ExitStack() as stack:
        make = shared.environment()[1]
        envs = [stack.enter_context(make()) for _ in range(settings.envs_per_worker)]
        actor = Actor(
            EnvBatch(envs, rng),
            [ModelPolicy(model, rng)],
            settings.num_steps,
            shared.standardiser(0),
        )
        rounds: list[tuple[float, float, float]] = []
        while sum(map(sum, rounds[1:])) < _TIMED_SECONDS:
            began = time.perf_counter()
            rollout = actor.collect()
            acted = time.perf_counter()
            for _ in range(settings.passes):
                learner.compute_gradient(rollout, rollout.rewards)
                optimizer.step(0.0, 0)
            playing, learning = acted - began, time.perf_counter() - acted
            rounds.append((actor.env_seconds, playing - actor.env_seconds, learning))
    phases = np.mean(rounds[1:], axis=0)  # the first round warms up
    speed, busy = rollout.rewards.size / phases.sum(), min(settings.workers, machine.usable_cores())
    yield f"One worker on {plan.devices[0]}: {speed:,.0f} steps per second"
    yield "Time: {:.0%} environment, {:.0%} acting, {:.0%} learning".format(*phases / phases.sum())
    yield f"{prose.count(settings.workers, 'worker')}: at most {speed * busy:,.0f} steps per second"
