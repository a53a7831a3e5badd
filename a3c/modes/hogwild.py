"""A3C: every worker acts, learns from what it did, and updates the shared model with no lock.

A3G is the same, with the workers' local models on GPUs.
"""

import functools
import time

import numpy as np

from a3c.envs.batch import EnvBatch
from a3c.errors import RunError
from a3c.learning.learner import Learner
from a3c.learning.network import ActorCritic
from a3c.learning.optimizer import Optimizer, learning_rate, new_moments
from a3c.learning.policy import Policy
from a3c.learning.returns import RewardScaler
from a3c.learning.rollout import Actor, Rollout
from a3c.runtime import machine
from a3c.runtime.job import Job, Link
from a3c.runtime.shared import Shared, Stream

_ATARI_WARM_UP = 60
_MAX_BAD_ROLLOUTS = 50


def jobs(shared: Shared, devices: list[str], cores: int) -> list[Job]:
    return [
        Job(index, functools.partial(work, shared, index, devices[index % len(devices)], cores))
        for index in range(shared.settings.workers)
    ]


def work(shared: Shared, index: int, device: str, cores: int, link: Link) -> None:
    """One actor-learner: Algorithm S3 of Mnih et al. (2016)."""
    settings, counters = shared.settings, shared.counters
    machine.make_way(settings.workers, cores)
    model = shared.local_model(device)
    actor = _actor(shared, index, model, link)
    updater = Updater(shared, index, model)

    while not link.order and counters.steps < (settings.max_steps or np.inf):
        began = time.perf_counter()
        version = shared.pull(model)
        rollout = actor.collect(on_step=link.beat)
        acted = time.perf_counter()
        updater.learn(rollout, version, link)
        seconds = {"act_seconds": acted - began - actor.env_seconds}
        seconds["learn_seconds"] = time.perf_counter() - acted
        counters.add(index, actor.tally() | seconds)

    for env in actor.envs.envs:
        env.close()


class Updater:
    """Turns rollouts into updates of the shared weights."""

    def __init__(self, shared: Shared, index: int, model: ActorCritic) -> None:
        self._shared, self._index, self._model = shared, index, model
        settings = shared.settings
        self._learner = Learner(model, settings)
        self._scaler = RewardScaler(shared.return_moments.numpy(), index, settings.gamma)
        moments = shared.moments or new_moments(settings, len(shared.weights))
        self._optimizer = Optimizer(settings, model, shared.weights, moments)
        self._own_updates = self._bad_rollouts = 0

    def learn(self, rollout: Rollout, acting_version: int, link: Link) -> None:
        culprit = rollout.not_finite()
        if not culprit and self._learn(rollout, acting_version, link):
            self._bad_rollouts = 0
            return
        self._bad_rollouts += 1
        self._shared.counters.add(self._index, {"skipped_updates": 1})
        culprit = culprit or "gradient"
        cure = "Check what the environment returns; if that is sound, lower --lr or clip rewards."
        if self._bad_rollouts == 1:
            text = f"A NaN, infinite or absurd {culprit} turned up; its rollout was dropped. {cure}"
            link.send("warning", code="non_finite", message=text)
        if self._bad_rollouts == _MAX_BAD_ROLLOUTS:
            raise RunError(
                f"{_MAX_BAD_ROLLOUTS} rollouts in a row had a NaN, infinite or absurd {culprit}. "
                f"None of them reached the model. {cure}"
            )

    def _learn(self, rollout: Rollout, acting_version: int, link: Link) -> bool:
        shared, settings, counters = self._shared, self._shared.settings, self._shared.counters
        rewards = rollout.rewards.clip(-1, 1) if settings.rewards == "clip" else rollout.rewards
        scale = self._scaler.update(rewards, rollout.starts[1:]) if settings.reward_scaling else 1.0
        version = acting_version
        for repeat in range(settings.passes):
            if repeat or self._learner.recipe.fresh_replay:
                version = shared.pull(self._model)
            metrics = self._learner.compute_gradient(rollout, rewards * scale)
            if metrics is None:
                return False
            lags = {"staleness": version, "policy_lag": acting_version}
            metrics |= {name: counters.updates - since for name, since in lags.items()}
            self.push()
            counters.add(self._index, metrics | {"reward_scale": scale})
            link.beat()
        return True

    def push(self) -> None:
        """Step the shared weights along the local model's gradient."""
        settings, counters = self._shared.settings, self._shared.counters
        updates = counters.updates
        lr = learning_rate(settings, counters.steps, updates)
        count = updates if settings.shared_optimizer else self._own_updates
        self._optimizer.step(lr, count)
        self._own_updates += 1
        counters.add(self._index, {"updates": 1})


def _actor(shared: Shared, index: int, model: ActorCritic, link: Link) -> Actor:
    settings = shared.settings
    # A restarted or resumed worker must not play the same games again.
    rng = Stream.WORKER.rng(settings.seed, index, link.life, shared.first_step)
    task, make = shared.environment()
    envs = []
    for _ in range(settings.envs_per_worker):
        envs.append(make())
        link.beat()
    warm_up = _ATARI_WARM_UP if task.rules and settings.preset == "fast" else 0
    return Actor(EnvBatch(envs, rng, warm_up), Policy(model, rng), settings.rollout_length(index))
