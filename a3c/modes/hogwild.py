"""A3C: every worker acts, learns from what it did, and updates the shared model with no lock.

A3G is the same, with the workers' local models on GPUs.
"""

import functools

from a3c.learning.policy import ModelPolicy
from a3c.modes.updater import Updater
from a3c.modes.worker import Worker
from a3c.runtime.job import Job, Link
from a3c.runtime.shared import Shared


def jobs(shared: Shared, devices: list[str], cores: int) -> list[Job]:
    return [
        Job(index, functools.partial(work, shared, index, devices[index % len(devices)], cores))
        for index in range(shared.settings.workers)
    ]


def work(shared: Shared, index: int, device: str, cores: int, link: Link) -> None:
    """One actor-learner: Algorithm S3 of Mnih et al. (2016)."""
    model = shared.local_model(device)
    worker = Worker(shared, index, link, shared.settings.workers, cores)
    updater = Updater(shared, index, model)

    with worker.rollouts(ModelPolicy(model, worker.rng)) as rollouts:
        for rollout in rollouts:  # act
            if updater.accepts(rollout, link):
                updater.learn(rollout, [index], link)  # take the gradient, and push it
            shared.pull(model)  # catch up with everyone's updates
