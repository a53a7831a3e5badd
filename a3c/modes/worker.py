"""What a worker does in every mode: collect rollouts, and count their steps."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from a3c.arrays import Arrays
from a3c.envs.batch import EnvBatch, Finished
from a3c.envs.boundary import EnvError
from a3c.errors import RunError
from a3c.learning.collector import Collector
from a3c.learning.objectives import objective_for
from a3c.learning.policy import Policy
from a3c.runtime import machine
from a3c.runtime.environments import opened
from a3c.runtime.job import Link
from a3c.runtime.seeding import SeedStream
from a3c.runtime.shared import Shared

_EPISODES_PER_MESSAGE = 256  # a message must stay small: see job.py
_LONG_EPISODE = 4  # in rollouts
_MOST_RESTARTS = 3  # after which a worker must finish an episode before its environment fails


class Worker:
    def __init__(self, shared: Shared, index: int, link: Link, cores: float) -> None:
        """The workers share so many `cores`."""
        self._shared, self._index, self._link, self._cores = shared, index, link, cores
        self.rng = shared.rng(SeedStream.WORKER, index, link.restarts)
        shared.seed_process(SeedStream.WORKER, index, link.restarts)
        self._factory = shared.env_factory()
        self._factory.mirror = shared.settings.mirror
        self._objective = objective_for(shared.spec)
        self._cap = math.inf if shared.time_limit else self._factory.config.fallback_cap

    @contextmanager
    def started(self, policies: Sequence[Policy], length: int) -> Iterator[None]:
        """Inside, the environments are open."""
        shared, settings, link = self._shared, self._shared.settings, self._link
        arguments = (shared.counters, self._index, link, self._count_environment)
        with opened(self._factory, settings.envs_per_worker, *arguments) as envs:
            batch = EnvBatch(
                envs, self.rng, settings.random_start_steps, link.check_stop, settings.life_penalty
            )
            limit = shared.time_limit or 0
            if limit > _LONG_EPISODE * length and not shared.spec.observations.atari:
                batch.stagger(limit)
            standardiser = shared.standardiser(self._index)
            self._collector = Collector(batch, policies, shared.rollout_spec, length, standardiser)
            machine.lower_priority(settings.workers, self._cores)
            try:
                yield
            except EnvError as error:
                # Where episodes are long, the deaths are too far apart for the supervisor's rule.
                if link.restarts >= _MOST_RESTARTS and not self._collector.longest_episode:
                    raise RunError(f"Giving up: every episode raises {error}.") from None
                raise

    def running(self) -> bool:
        budget = self._shared.settings.max_steps or math.inf
        return not self._link.order and self._shared.counters.steps < budget

    def collect(self) -> Arrays:
        """The rollout is valid until the next one, which reuses its arrays."""
        self._began = time.perf_counter()
        settings, counters = self._shared.settings, self._shared.counters
        env_ids = self._index * settings.envs_per_worker + np.arange(settings.envs_per_worker)
        exploration = self._objective.exploration(settings, self._shared.trained_steps, env_ids)
        rollout = self._collector.collect(version=counters.updates, **exploration)
        self._collected = time.perf_counter()
        return rollout

    def count_steps(self) -> None:
        """Add the last rollout to the run's counters. The time since it counts as learning."""
        seconds = {"act_seconds": self._collected - self._began - self._collector.env_seconds}
        seconds["learn_seconds"] = time.perf_counter() - self._collected
        episodes, first_step = self._collector.envs.take_finished(), self._shared.counters.steps
        self._shared.counters.add(self._index, self._collector.counts(episodes) | seconds)
        if episodes and not self._shared.dist_info.rank:  # only machine 0 keeps files
            self._send(first_step, episodes)
        self._shared.longest_episodes[self._index].clamp_(min=self._collector.longest_episode)
        if self._collector.longest_episode >= self._cap:
            self._link.send("warning", code="episode_cap", message=self._factory.config.cap_warning)
            self._cap = math.inf

    def _send(self, first_step: int, episodes: list[Finished]) -> None:
        count = max(1, _EPISODES_PER_MESSAGE // (1 + 8 * len(self._factory.config.log_info)))
        stamp = {"step": first_step, "time": self._shared.seconds}
        for first in range(0, len(episodes), count):
            self._link.send("episodes", episodes=episodes[first : first + count], **stamp)

    def _count_environment(self) -> None:
        self._shared.counters.add(self._index, {"environments_ready": 1})
        self._link.check_stop()
