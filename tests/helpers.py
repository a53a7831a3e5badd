import json
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch

import a3c
from a3c.api.matching import architecture_for
from a3c.envs.batch import EnvBatch
from a3c.envs.ids import canonical
from a3c.envs.task import Task
from a3c.learning.network import ActorCritic
from a3c.learning.policy import ModelPolicy
from a3c.learning.rollout import Actor
from a3c.runs import checkpoint, records
from a3c.runs.checkpoint import Checkpoint
from a3c.settings import parse, resolve

ROOT = Path(__file__).parents[1]
PONG, MATCH, STEERED = "PongNoFrameskip-v4", "toy_envs:Match-v0", "toy_envs:Steered-v0"


def settings_for(env=MATCH, **flags):
    given = parse({"env": canonical(env), "workers": 1, **flags})
    return resolve(given, atari=bool(Task(given["env"]).rules), cores=2)


def make_env(env, **flags):
    return Task.of(settings_for(env, **flags)).maker()()


def untrained(settings, seed=0):
    task = Task.of(settings)
    shape = architecture_for(task.maker()(), settings.preset, settings.core, settings.hidden_size)
    torch.manual_seed(seed)
    model = ActorCritic(shape)
    model.initialise()
    return Checkpoint(model, task)


def saved(env, path="model.dat", **flags):
    start = untrained(settings_for(env, **flags))
    checkpoint.save(start, Path(path))
    return start


def actor_for(settings, model, seed=0):
    rng, make = np.random.default_rng(seed), Task.of(settings).maker()
    envs = EnvBatch([make() for _ in range(settings.envs_per_worker)], rng)
    return Actor(envs, [ModelPolicy(model, rng)], settings.num_steps)


def train(env=MATCH, **flags):
    return a3c.train(env, **{"workers": 1, "max_steps": 1000, **flags})


def last(run_dir):
    return checkpoint.load(Path(run_dir) / "last.dat")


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
