import json
import os
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch

import a3c
from a3c.api.plan import new_run, resolve_settings
from a3c.api.starting_model import new_network
from a3c.envs.batch import EnvBatch
from a3c.envs.config import EnvConfig
from a3c.envs.factory import EnvFactory
from a3c.learning.collector import Collector
from a3c.learning.policy import ModelPolicy
from a3c.learning.rollout import RolloutSpec
from a3c.modes import hogwild
from a3c.runs import dat, records
from a3c.runs.checkpoint import Checkpoint, weights_of
from a3c.runtime.shared import Shared
from a3c.settings import parse

ROOT = Path(__file__).parents[1]
FIXTURES = sorted((ROOT / "tests/fixtures").glob("format-*"))
OLD_PONG = ROOT / "tests/fixtures/pong-of-format-1.dat"  # the model that release 0.1.0 shipped
PONG, MATCH, STEERED = "PongNoFrameskip-v4", "toy_envs:Match-v0", "toy_envs:Steered-v0"
# For toy tasks whose reward follows from the last action alone.
QUICK = {"num_steps": 4, "gamma": 0, "lr": 3e-3, "hidden_size": 16, "warmup_updates": 10}


def settings_for(env=MATCH, **flags):
    return resolve_settings(parse({"env": env, "workers": 1, **flags}))


def make_env(env, **flags):
    return EnvFactory(EnvConfig.of(settings_for(env, **flags)))()


def untrained(settings, seed=0):
    config = EnvConfig.of(settings)
    with EnvFactory(config)() as env:
        if not config.atari:
            env.reset()  # which shows whether it has action masks
        model = new_network(settings, env, seed)
    return Checkpoint(model.spec, weights_of(model), config, settings.preset)


def saved(env, path="model.dat", **flags):
    start = untrained(settings_for(env, **flags))
    dat.save(start, Path(path))
    return start


def collector_for(settings, model, seed=0, standardiser=None):
    rng = np.random.default_rng(seed)
    factory = EnvFactory(EnvConfig.of(settings), model.spec.observations.for_space)
    envs, policy = (
        EnvBatch([factory() for _ in range(settings.envs_per_worker)], rng),
        ModelPolicy(model, rng),
    )
    return Collector(envs, [policy], policy.spec, settings.num_steps, standardiser)


def heads_for(model, observations):
    """The outputs for observations [T, B, ...] that begin their episodes."""
    steps, envs = observations.shape[:2]
    inputs = RolloutSpec.of(model).new_rollout(steps - 1, envs)
    inputs["observation"][:] = observations
    with torch.no_grad():
        return model({name: torch.from_numpy(array) for name, array in inputs.items()}).heads


def fake_link():
    """For running a job in this process, with no supervisor."""
    sent = []
    link = SimpleNamespace(order=None, restarts=0, heartbeat=lambda: None, sent=sent)
    link.check_stop, link.send = lambda: None, lambda kind, **fields: sent.append(fields)
    return link


def learn(env=MATCH, **flags):
    """One real worker in this process, with no evaluator and no files. Returns its last.dat."""
    plan = new_run(parse({"env": env, "workers": 1, "max_steps": 700, **flags}))
    shared = Shared(plan.settings, start := plan.start.checkpoint)
    hogwild.work(shared, 0, "cpu", 1, fake_link())
    return shared.full_snapshot(shared.local_model(), start.env)


def mean_return(checkpoint, episodes=20, **flags):
    dat.save(checkpoint, Path("scored.dat"))
    return a3c.evaluate("scored.dat", num_episodes=episodes, **flags).mean


def train(env=MATCH, **flags):
    return a3c.train(env, **{"workers": 1, "max_steps": 1000, **flags})


def last(run_dir):
    return dat.load(Path(run_dir) / "last.dat")


def records_of(run_dir, kind=None, **fields):
    path = Path(run_dir) / "metrics.jsonl"
    wanted = ({"kind": kind} if kind else {}) | fields
    found = records.read(path) if path.exists() else []
    return [record for record in found if all(record.get(k) == v for k, v in wanted.items())]


def only_run(log_dir="logs"):
    (run,) = Path(log_dir).glob("*/*")
    return run


def steer(**orders):
    Path("orders.tmp").write_text(json.dumps(orders))
    os.replace("orders.tmp", "orders.json")


def wait_for(condition, seconds=120):
    """The limit is only there so that a failure ends; it is no measure of speed."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return result


RUN = Path("logs/toy_envs_Steered-v0/run")


def train_while(script, env=STEERED, **flags):
    """Train into a run called "run", while `script` runs beside it; then press Ctrl-C."""

    def drive():
        wait_for(lambda: ended or events("run_started"))
        try:
            if not ended:
                script()
        finally:
            if not ended:
                signal.raise_signal(signal.SIGINT)

    ended = False
    with ThreadPoolExecutor() as pool:
        driver = pool.submit(drive)
        try:
            result = train(env, **{"max_steps": None, "run_name": "run"} | flags)
        finally:
            ended = True
        driver.result()
    return result


def events(name, **fields):
    runs = Path("logs").glob("*/run")
    return [record for run in runs for record in records_of(run, event=name, **fields)]


def pids(worker):
    return [record["pid"] for record in events("worker_started", worker=worker)]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)
