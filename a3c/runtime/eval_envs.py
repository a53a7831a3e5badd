"""The evaluator's environments, and the episodes that it plays in them for any model."""

import math
import time
from contextlib import ExitStack
from dataclasses import replace

from a3c.envs.factory import EnvFactory
from a3c.envs.packed import PackedEnv
from a3c.learning.policy import ModelPolicy
from a3c.runs.checkpoint import Checkpoint
from a3c.runs.selection import FEWEST_EPISODES
from a3c.runtime.counters import EVALUATOR_ROW
from a3c.runtime.environments import opened
from a3c.runtime.episodes import Episode, StallLimits, play
from a3c.runtime.job import Link, Stopped
from a3c.runtime.seeding import SeedStream
from a3c.runtime.shared import Shared

# A greedy Atari agent can stand still until the time limit, which is half an hour of play.
_ATARI_STALL_LIMITS = StallLimits(moving=2500)


class NoFiniteReturn(Exception):
    """The environment's rewards leave nothing to compare."""


class EvalEnvs:
    def __init__(self, shared: Shared, device: str, link: Link, stack: ExitStack) -> None:
        """`stack` closes the environments."""
        self.order: str | None = None  # the one that is being carried out
        self.round_seconds = 0.0  # what the fewest episodes took, the last time
        self.factory, self._steps = shared.env_factory(), 0
        self._shared, self._device, self._link, self._stack = shared, device, link, stack
        self._rng = shared.rng(SeedStream.EVALUATOR, link.restarts)
        self._unseeded: set[PackedEnv] = set()
        self._envs: dict[str, list[PackedEnv]] = {}
        self._policies = {repr(shared.spec): ModelPolicy(shared.local_model(device), None)}

    def check_stop(self) -> None:
        self._link.heartbeat()
        if self._link.order != self.order:
            raise Stopped

    def play(self, saved: Checkpoint, count: int, own: bool) -> list[Episode]:
        """So many episodes with finite returns. A model that is not this run's `own` may need
        other frames on Atari, and then has environments of its own."""
        envs, policy, began = self._environments(saved, own), self._policy(saved), time.monotonic()
        limits = StallLimits.after_training(saved.longest_episode, bool(self._shared.time_limit))
        limits = _ATARI_STALL_LIMITS if saved.env.atari else limits
        episodes: list[Episode] = []
        while (missing := count - len(episodes)) > 0:
            # Only each environment's first episode is seeded: on Atari a seed reloads the game.
            seeds = [self._first_seed(env) for env in envs[:missing]]
            seeds += [None] * (missing - len(seeds))
            episodes += filter(self._counts, play(policy, envs, seeds, limits, self._on_step))
            if not episodes:
                raise NoFiniteReturn
        self.round_seconds = (time.monotonic() - began) * FEWEST_EPISODES / count
        return episodes

    def _policy(self, saved: Checkpoint) -> ModelPolicy:
        if (key := repr(saved.spec)) not in self._policies:
            self._policies[key] = ModelPolicy(saved.network(self._device), None)
        policy = self._policies[key]
        policy.model.load_state_dict(saved.weights)
        policy.rng = self._rng if saved.sampled else None
        return policy

    def _environments(self, saved: Checkpoint, own: bool) -> list[PackedEnv]:
        config = replace(saved.env, max_episode_length=self.factory.config.max_episode_length)
        key = "own" if own or not config.atari else repr(replace(config, frame_stats=(0, 0, 0)))
        if key not in self._envs:
            factory = self.factory if key == "own" else EnvFactory(config)
            count = FEWEST_EPISODES if config.atari else self._shared.settings.envs_per_worker
            arguments = (self._shared.counters, EVALUATOR_ROW, self._link, self.check_stop)
            copies = opened(factory, min(count, FEWEST_EPISODES), *arguments)
            self._envs[key] = self._stack.enter_context(copies)
            self._unseeded.update(self._envs[key])
        for env in self._envs[key]:
            env.observations = saved.spec.observations  # models may pack one space differently
        return self._envs[key]

    def _first_seed(self, env: PackedEnv) -> int | None:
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
        capped = episode.truncated and episode.length == self.factory.config.fallback_cap
        if capped and not self._shared.time_limit:
            self._link.send("warning", code="episode_cap", message=self.factory.config.cap_warning)
        if not math.isfinite(episode.total_reward):
            message = (
                "An evaluation episode's return was not finite. Check the environment's rewards."
            )
            self._link.send("warning", code="non_finite", message=message)
        return math.isfinite(episode.total_reward)
