"""The evaluator's environments, and the episodes that it plays in them for any model."""

import math
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace

from a3c.envs.frames import FrameStats
from a3c.envs.packed import Packed
from a3c.envs.task import Task
from a3c.learning.policy import ModelPolicy
from a3c.runs.checkpoint import Checkpoint
from a3c.runs.selection import FEWEST_EPISODES
from a3c.runtime.counters import EVALUATOR_ROW
from a3c.runtime.environments import opened
from a3c.runtime.episodes import Episode, Patience, play
from a3c.runtime.job import Link, Stopped
from a3c.runtime.shared import Shared
from a3c.runtime.streams import Stream

# A greedy Atari agent can stand still until the episode cap, half an hour of game time away.
_ATARI_PATIENCE = Patience(moving=2500)


class NoFiniteReturn(Exception):
    """The environment's rewards leave nothing to compare."""


class EvalEnvs:
    def __init__(self, shared: Shared, link: Link, stack: ExitStack) -> None:
        """`stack` closes the environments."""
        self.order: str | None = None  # the one that is being carried out
        self._steps = 0
        self.round_seconds = 0.0  # what the fewest episodes took, the last time
        self._shared, self._link, self._stack = shared, link, stack
        self._rng = shared.rng(Stream.EVALUATOR, link.life)
        self._unseeded: set[Packed] = set()
        self.task, self._make = shared.environment()
        self._envs: dict[str, list[Packed]] = {}

    def check_stop(self) -> None:
        self._link.beat()
        if self._link.order != self.order:
            raise Stopped

    def play(self, saved: Checkpoint, policy: ModelPolicy, count: int, own: bool) -> list[Episode]:
        """So many episodes with finite returns. A model that is not this run's `own` may need
        other frames on Atari, and then has environments of its own."""
        envs, began = self._environments(saved.task, own), time.monotonic()
        policy.rng = self._rng if saved.sampled else None
        patience = Patience.after_training(saved.episode_length, self._shared.has_time_limit)
        episodes: list[Episode] = []
        while (missing := count - len(episodes)) > 0:
            # Only each environment's first episode is seeded: on Atari a seed reloads the game.
            seeds = [self._first_seed(env) for env in envs[:missing]]
            seeds += [None] * (missing - len(seeds))
            chosen = _ATARI_PATIENCE if self.task.rules else patience
            episodes += filter(self._counts, play(policy, envs, seeds, chosen, self._on_step))
            if not episodes:
                raise NoFiniteReturn
        self.round_seconds = (time.monotonic() - began) * FEWEST_EPISODES / count
        return episodes

    def _environments(self, task: Task, own: bool) -> list[Packed]:
        if own or not task.rules:
            return self._open("own", self._make)
        task = replace(task, max_episode_length=self.task.max_episode_length)
        key = repr(replace(task, stats=FrameStats()))
        return self._open(key, task.maker())

    def _open(self, key: str, make: Callable[[], Packed]) -> list[Packed]:
        if key not in self._envs:
            count = FEWEST_EPISODES if self.task.rules else self._shared.settings.envs_per_worker
            arguments = (self._shared.counters, EVALUATOR_ROW, self._link, self.check_stop)
            copies = opened(make, min(count, FEWEST_EPISODES), *arguments)
            self._envs[key] = self._stack.enter_context(copies)
            self._unseeded.update(self._envs[key])
        return self._envs[key]

    def _first_seed(self, env: Packed) -> int | None:
        if env not in self._unseeded:
            return None
        self._unseeded.remove(env)
        return int(self._rng.integers(2**31))

    def _on_step(self) -> None:
        self.check_stop()
        self._steps += 1
        if not self._steps % 10:
            self._shared.counters.add(EVALUATOR_ROW, {"evaluation_steps": 10})

    def _counts(self, episode: Episode) -> bool:
        self._shared.counters.add(EVALUATOR_ROW, {"evaluation_episodes": 1})
        capped = episode.truncated and episode.length == self.task.fallback_cap
        if capped and not self._shared.has_time_limit:
            self._link.send("warning", code="episode_cap", message=self.task.cap_warning)
        if not math.isfinite(episode.score):
            message = (
                "An evaluation episode's return was not finite. Check the environment's rewards."
            )
            self._link.send("warning", code="non_finite", message=message)
        return math.isfinite(episode.score)
