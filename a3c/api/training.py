"""`train`: plan a run, start its jobs, and supervise them until it ends."""

import functools
import os
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from a3c.api.handshake import handshake
from a3c.api.naming import with_names
from a3c.api.plan import Plan, find_run, new_run, resolve_settings, resumed_run
from a3c.envs.gym_env import Env
from a3c.envs.ids import canonical
from a3c.errors import InputError
from a3c.modes import MODES, cluster
from a3c.runs import dat
from a3c.runs.files import make_writable_folder, replace_file
from a3c.runs.folder import RunFolder
from a3c.runs.formatting import count, notice
from a3c.runs.recorder import Callback, Recorder
from a3c.runtime import evaluator, machine, torchrun
from a3c.runtime.follower import follow
from a3c.runtime.job import Job
from a3c.runtime.monitor import Monitor
from a3c.runtime.shared import Shared
from a3c.runtime.signals import StopRequest, stop_requests
from a3c.runtime.supervisor import Supervisor
from a3c.settings import parse
from a3c.settings.kinds import PATH
from a3c.settings.stored import Stored, read_settings

Resume = bool | str | os.PathLike[str]

# Those that the first record of a run has, for the display and for `doctor`.
_RECORDED_SETTINGS = (
    *("preset", "mode", "algorithm", "encoder", "seed", "workers", "envs_per_worker"),
    *("entropy_coef", "passes", "curiosity", "rewards"),
)


@dataclass(frozen=True)
class Result:
    run_dir: Path
    best_model: Path
    steps: int
    seconds: float
    stop_reason: str
    # Of episodes that played no part in choosing the model. None if it was never evaluated.
    best_score: float | None = None
    best_interval: tuple[float, float] | None = None  # 95%
    best_episodes: int | None = None
    best_truncated: int | None = None  # how many of those episodes were truncated
    best_success_rate: float | None = None  # if the environment reports `is_success`
    best_sampled: bool | None = None  # how the best model was scored, and so plays
    best_step: int | None = None


def train(
    env: str | Callable[[], Env] | None = None,
    *,
    settings: str | os.PathLike[str] | None = None,
    resume: Resume = False,
    callback: Callback | None = None,
    **flags: Any,
) -> Result:
    """Train until a budget is spent or Ctrl-C is pressed.

    `env` is an id, or a function that makes an environment. The other arguments are the command
    line's flags with underscores, as in `workers=2, max_time="10m"`. Raises InputError before
    anything starts, RunError if the run fails, and SystemExit after saving on SIGTERM or SIGHUP.

    `callback(record)` gets each record of metrics.jsonl. If it returns False or raises, the run is
    saved and stops.
    """
    launched = time.monotonic()
    if not (callback is None or callable(callback)):
        raise InputError(f"callback must be a function of one record, not {callback!r:.80}.")
    typed = parse(with_names({**flags, "env": env}))
    return run_training(typed, settings_file(settings), resume, callback, launched)


def settings_file(path: str | os.PathLike[str] | None) -> Stored:
    stored = read_settings(Path(PATH.read(path, "--settings"))) if path else Stored({})
    stored.values.pop("run_name", None)
    return stored


def run_training(
    typed: dict[str, Any],
    from_file: Stored,
    resume: Resume,
    callback: Callback | None,
    launched: float | None,
) -> Result:
    """--max-time counts from `launched`, or else over all of the run's launches."""
    info = torchrun.dist_info()

    with ExitStack() as stack:
        stack.enter_context(machine.one_thread())
        stack.enter_context(torchrun.training())
        prepare = functools.partial(_prepare, typed, from_file, resume, stack)
        if info.machines > 1:
            plan = handshake(info, lambda: resolve_settings(typed, from_file), prepare)
        else:
            plan = prepare()
        request = stack.enter_context(stop_requests())
        if info.rank:
            folder, summary = RunFolder(Path()), _follow(plan, request)
        else:
            folder = plan.resumed or _new_folder(plan, stack)
            launched = launched or time.monotonic() - plan.start.checkpoint.seconds
            summary = _run(plan, folder, request, callback, launched)
    if request.signal and request.signal != signal.SIGINT:
        raise SystemExit(128 + request.signal)
    return Result(folder.path, folder.best, **summary)


def _prepare(typed: dict[str, Any], from_file: Stored, resume: Resume, stack: ExitStack) -> Plan:
    if "env" in typed:
        typed = typed | {"env": canonical(typed["env"])}
    if folder := find_run(from_file.values | typed, resume):
        stack.enter_context(folder.held())
        plan = resumed_run(_edits(from_file, folder) | typed, folder)
    else:
        settings = (plan := new_run(typed, from_file)).settings
        if settings.run_name:
            _refuse_if_begun(RunFolder.named(settings.log_dir, settings.env, settings.run_name))
    make_writable_folder(Path(plan.settings.save_model_dir), "--save-model-dir")
    return plan


def _edits(from_file: Stored, folder: RunFolder) -> dict[str, Any]:
    """What a settings file has that the run has not. These count as typed flags."""
    saved, chosen = read_settings(folder.settings).values, from_file.chosen
    if "env" in chosen:
        chosen["env"] = canonical(chosen["env"])
    return {name: value for name, value in chosen.items() if value != saved.get(name)}


def _new_folder(plan: Plan, stack: ExitStack) -> RunFolder:
    folder = RunFolder.create(plan.settings)
    stack.enter_context(folder.held())
    _refuse_if_begun(folder)  # again, now that nobody else can begin it
    if launcher := torchrun.launcher():
        replace_file(folder.launcher, launcher.encode())
    return folder


def _refuse_if_begun(folder: RunFolder) -> None:
    if folder.has_begun:
        with folder.held():
            raise InputError(
                f"The run {folder.path} exists. Add --resume, or choose another --run-name."
            )


def _supervisor(plan: Plan, shared: Shared, scratch: Path, *more: Job) -> Supervisor:
    settings, cores = plan.settings, machine.usable_cores()
    jobs = [cluster.job(shared, plan.launch)] if plan.launch else []
    jobs += [*MODES[settings.mode].jobs(shared, plan.devices, cores), *more]
    # Where many workers share a core, each waits its turn for that much longer.
    timeout = settings.hang_timeout * max(1, settings.workers / cores / 8)
    return Supervisor(jobs, scratch, timeout, plan.start.slowest_call)


def _follow(plan: Plan, request: StopRequest) -> dict[str, Any]:
    shared = Shared(plan.settings, plan.start.checkpoint)
    workers = count(plan.settings.workers, "worker")
    if not plan.settings.quiet:
        rank = shared.dist_info.rank
        print(f"This is machine {rank}, with {workers}. Machine 0 has the logs.", flush=True)
    for code, message in plan.warnings.items():
        print(notice({"kind": "warning", "code": code, "message": message}), file=sys.stderr)
    with tempfile.TemporaryDirectory() as scratch:
        supervisor = _supervisor(plan, shared, Path(scratch, "stacks"))
        return follow(shared, supervisor, request, cluster.NAME)


def _run(
    plan: Plan, folder: RunFolder, request: StopRequest, callback: Callback | None, launched: float
) -> dict[str, Any]:
    settings, start, cores = plan.settings, plan.start.checkpoint, machine.usable_cores()
    shared = Shared(settings, start)
    folder.write_settings(settings)
    # Saved before the first record, so that any run that has begun can be resumed.
    dat.save(shared.full_snapshot(shared.local_model(), start.env), folder.last)
    folder.summary.unlink(missing_ok=True)

    evaluate = functools.partial(
        evaluator.run, shared, folder, plan.devices[-1], cores, evaluator.LEAST_BUDGET
    )
    supervisor = _supervisor(plan, shared, folder.path / ".stacks", Job(evaluator.NAME, evaluate))

    with closing(Recorder(folder, settings, start.step, callback)) as recorder:
        monitor = Monitor(
            shared, start, folder, recorder, supervisor, request, MODES[settings.mode].metrics
        )
        monitor.record(
            "event",
            event="run_started",
            **start.env.facts(shared.spec.observations, shared.spec.actions),
            **{name: getattr(settings, name) for name in _RECORDED_SETTINGS},
            machines=shared.dist_info.machines,
            devices=list(dict.fromkeys(plan.devices)),
            parameters=len(shared.weights),
            untrained_score=plan.start.random_return,
            schedule_ends_at=settings.schedule_ends_at,
            resumed=plan.resumed is not None,
            loaded=plan.start.loaded and str(plan.start.loaded),
            folder=str(folder.path),
        )
        for code, message in plan.warnings.items():
            monitor.record("warning", code=code, message=message)
        summary = monitor.run(launched)
    if recorder.callback_error:
        raise recorder.callback_error
    return summary
