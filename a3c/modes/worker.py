"""What a worker does in every mode: play rollouts, and count them."""

import time
from collections.abc import Iterator

import numpy as np

from a3c.envs.batch import EnvBatch
from a3c.learning.policy import Policy
from a3c.learning.rollout import Actor, Rollout
from a3c.runtime.job import Link
from a3c.runtime.shared import Shared
from a3c.runtime.streams import Stream

_ATARI_WARM_UP = 60


class Worker:
    def __init__(self, shared: Shared, index: int, link: Link) -> None:
        self._shared, self._index, self._link = shared, index, link
        self.rng = shared.rng(Stream.WORKER, index, link.life)

    def rollouts(self, *policies: Policy) -> Iterator[Rollout]:
        """Until the run stops. Each is good only until the next, which reuses its arrays."""
        settings, counters, link = self._shared.settings, self._shared.counters, self._link
        actor = Actor(self._environments(), policies, settings.rollout_length(self._index))
        try:
            while not link.order and counters.steps < (settings.max_steps or np.inf):
                began = time.perf_counter()
                rollout = actor.collect(version=counters.updates, on_step=link.beat)
                acted = time.perf_counter()
                yield rollout
                seconds = {"act_seconds": acted - began - actor.env_seconds}
                seconds["learn_seconds"] = time.perf_counter() - acted
                counters.add(self._index, actor.tally() | seconds)
        finally:
            for env in actor.envs.envs:
                env.close()

    def _environments(self) -> EnvBatch:
        settings, (task, make) = self._shared.settings, self._shared.environment()
        envs = []
        for _ in range(settings.envs_per_worker):
            envs.append(make())
            self._link.beat()
        warm_up = _ATARI_WARM_UP if task.rules and settings.preset == "fast" else 0
        return EnvBatch(envs, self.rng, warm_up)
