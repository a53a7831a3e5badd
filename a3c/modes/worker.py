"""What a worker does in every mode: play rollouts, and count them."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from a3c.envs.batch import EnvBatch
from a3c.envs.boundary import EnvError
from a3c.errors import RunError
from a3c.learning.policy import Policy
from a3c.learning.rollout import Actor, Rollout
from a3c.runtime import machine
from a3c.runtime.environments import opened
from a3c.runtime.job import Link
from a3c.runtime.shared import Shared
from a3c.runtime.streams import Stream

_ATARI_WARM_UP = 60
_MOST_RESTARTS = 3  # after which a worker must finish an episode before its environment fails


class Worker:
    def __init__(self, shared: Shared, index: int, link: Link, processes: int, cores: int) -> None:
        """So many busy `processes` share so many `cores`."""
        self._shared, self._index, self._link = shared, index, link
        self._load = processes, cores
        self.rng = shared.rng(Stream.WORKER, index, link.life)
        shared.seed_process(Stream.WORKER, index, link.life)
        self._task, self._make = shared.environment()

    @contextmanager
    def rollouts(self, *policies: Policy) -> Iterator[Iterator[Rollout]]:
        """Until the run stops. Each is good only until the next, which reuses its arrays."""
        shared, settings, link = self._shared, self._shared.settings, self._link
        arguments = (shared.counters, self._index, link, self._count_environment)
        with opened(self._make, settings.envs_per_worker, *arguments) as envs:
            warm_up = _ATARI_WARM_UP if self._task.rules and settings.preset == "fast" else 0
            batch = EnvBatch(envs, self.rng, warm_up, link.check_stop)
            length = settings.rollout_length(self._index)
            actor = Actor(batch, policies, length, shared.standardiser(self._index))
            machine.make_way(*self._load)
            try:
                yield self._collect(actor)
            except EnvError as error:
                # Where episodes are long, the deaths are too far apart for the supervisor's rule.
                if link.life >= _MOST_RESTARTS and not actor.longest_episode:
                    raise RunError(f"Giving up: every episode raises {error}.") from None
                raise

    def _collect(self, actor: Actor) -> Iterator[Rollout]:
        shared, counters, link = self._shared, self._shared.counters, self._link
        watch_cap = not shared.has_time_limit
        while not link.order and counters.steps < (shared.settings.max_steps or np.inf):
            began = time.perf_counter()
            rollout = actor.collect(version=counters.updates)
            acted = time.perf_counter()
            yield rollout
            seconds = {"act_seconds": acted - began - actor.env_seconds}
            seconds["learn_seconds"] = time.perf_counter() - acted
            counters.add(self._index, actor.tally() | seconds)
            if watch_cap and actor.longest_episode >= self._task.fallback_cap:
                link.send("warning", code="episode_cap", message=self._task.cap_warning)
                watch_cap = False

    def _count_environment(self) -> None:
        self._shared.counters.add(self._index, {"environments_ready": 1})
        self._link.check_stop()
