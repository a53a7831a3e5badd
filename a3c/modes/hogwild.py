"""A3C: every worker acts, learns from what it did, and updates the shared model with no lock.

A3G is the same, with the workers' local models on GPUs.
"""

import functools

from a3c.learning.policy import ModelPolicy
from a3c.modes.base import Process, check_minibatches
from a3c.modes.updater import Updater
from a3c.modes.worker import Worker
from a3c.runs.records import Record
from a3c.runtime.job import Job, Link
from a3c.runtime.shared import Shared
from a3c.settings import Settings

CENTRAL = False


def work(shared: Shared, index: int, device: str, cores: int, link: Link) -> None:
    """One actor-learner: Algorithm S3 of Mnih et al. (2016)."""
    settings, worker = shared.settings, Worker(shared, index, link, cores)
    model = shared.local_model(device)
    updater = Updater(shared, index, model, link)
    with worker.started([ModelPolicy(model, worker.rng)], _rollout_length(settings, index)):
        while worker.running():
            updater.pull()  # copy the shared weights into the local model
            rollout = worker.collect()  # act for --num-steps steps
            if updater.accepts(rollout):
                rollout = updater.with_scaled_rewards(rollout, [index])
                for later, batch in enumerate(updater.batches(rollout)):
                    if later or settings.pull_before_learning:
                        updater.pull()
                    if updater.compute_gradient(batch):  # of the loss, in the local model
                        updater.step()  # apply it to the shared weights, with no lock
            worker.count_steps()


def jobs(shared: Shared, devices: list[str], cores: int) -> list[Job]:
    return [
        Job(index, functools.partial(work, shared, index, devices[index % len(devices)], cores))
        for index in range(shared.settings.workers)
    ]


def processes(settings: Settings, devices: list[str]) -> list[Process]:
    envs = settings.envs_per_worker
    return [
        Process(devices[k % len(devices)], envs, envs * _rollout_length(settings, k), learns=True)
        for k in range(settings.workers)
    ]


def check(settings: Settings) -> dict[str, str]:
    check_minibatches(settings, settings.envs_per_worker)
    found = {}
    if "num_steps" in settings.typed and settings.distributed_step_size:
        found["num_steps_unused"] = "--distributed-step-size takes the place of --num-steps."
    if "min_batch" in settings.typed:
        found["min_batch_unused"] = "--min-batch acts only with --mode ga3c."
    return found


def metrics(new: dict[str, float], settings: Settings) -> Record:
    return {}


def worker_counts(cores: int, on_gpu: bool) -> list[int]:
    return [cores // 2, cores] if on_gpu else [cores]


def _rollout_length(settings: Settings, worker: int) -> int:
    lengths = settings.distributed_step_size or (settings.num_steps,)
    return lengths[worker % len(lengths)]
