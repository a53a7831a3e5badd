"""The rollout, which is all that learning needs to know of play, and the actor that fills it."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields

import numpy as np

from a3c.arrays import Array
from a3c.envs.actions import Actions
from a3c.envs.batch import EnvBatch, StepArrays
from a3c.learning.normalisation import Standardiser
from a3c.learning.policy import Decision, Memory, Policy


@dataclass
class Rollout:
    """T steps of B environments. What the network sees has one more row, for the bootstrap."""

    observations: Array  # [T + 1, B, ...]
    previous_actions: Array  # [T + 1, B, ...], 0 where an episode starts
    starts: Array  # [T + 1, B], true where an episode starts
    actions: Array  # [T, B, ...], not clipped
    log_probs: Array  # [T, B], under the policy that acted
    rewards: Array  # [T, B], as the environment gave them
    terminated: Array  # [T, B]
    truncated: Array  # [T, B]
    final_observations: Array  # [T, B, ...], meaningful only where truncated
    versions: Array  # [B], how many updates the policy had had at the first step
    state: Memory  # before the first step

    @classmethod
    def starting_with(
        cls, observations: Array, actions: Actions, length: int, state: Memory
    ) -> "Rollout":
        """An empty rollout whose last row holds the episodes' first observations."""
        seen, done = (length + 1, len(observations)), (length, len(observations))
        dtype = np.uint8 if observations.dtype == np.uint8 else np.float32
        rollout = cls(
            observations=np.zeros(seen + observations.shape[1:], dtype),
            previous_actions=np.stack([actions.blank(len(observations))] * (length + 1)),
            starts=np.ones(seen, bool),
            actions=np.stack([actions.blank(len(observations))] * length),
            log_probs=np.zeros(done, np.float32),
            rewards=np.zeros(done, np.float32),
            terminated=np.zeros(done, bool),
            truncated=np.zeros(done, bool),
            final_observations=np.zeros(done + observations.shape[1:], dtype),
            versions=np.zeros(len(observations), np.int64),
            state=state,
        )
        rollout.observations[-1] = observations
        return rollout

    def arrays(self) -> list[Array]:
        return [*(getattr(self, field.name) for field in fields(self)[:-1]), *self.state]

    @classmethod
    def of_arrays(cls, arrays: Sequence[Array]) -> "Rollout":
        *names, _ = (field.name for field in fields(cls))
        return cls(**dict(zip(names, arrays, strict=False)), state=tuple(arrays[len(names) :]))

    def copy_from(self, other: "Rollout", first: int = 0) -> None:
        """Write another rollout's environments into ours, from the `first` on."""
        envs = slice(first, first + len(other.versions))
        for name in (field.name for field in fields(self)[:-3]):
            getattr(self, name)[:, envs] = getattr(other, name)
        cut = other.truncated  # these are as large as the observations, and seldom in use
        self.final_observations[:, envs][cut] = other.final_observations[cut]
        self.versions[envs] = other.versions
        for ours, theirs in zip(self.state, other.state, strict=True):
            ours[envs] = theirs

    def not_finite(self) -> str | None:
        """What the environment got wrong, if anything."""
        for name, array in [("reward", self.rewards), ("observation", self.observations)]:
            if array.dtype.kind == "f" and not np.isfinite(array).all():
                return name
        return None


class Actor:
    """Plays on and on, one rollout at a time, always into the same arrays.

    Each policy has an equal share of the environments. With two, one share is stepped while the
    other's actions are on their way.
    """

    def __init__(
        self,
        envs: EnvBatch,
        policies: Sequence[Policy],
        length: int,
        standardiser: Standardiser | None = None,
    ) -> None:
        self.envs, self._standardiser = envs, standardiser
        self.longest_episode = 0
        self.env_seconds = 0.0  # spent in the environments during the last rollout
        size = len(envs.envs) // len(policies)
        self._shares = [(slice(k * size, (k + 1) * size), p) for k, p in enumerate(policies)]
        self._states = [policy.initial_state(size) for policy in policies]
        self._rollout = Rollout.starting_with(envs.first_observations, envs.actions, length, ())
        if standardiser:
            standardiser.apply(self._rollout.observations[-1])

    def collect(self, version: int = 0) -> Rollout:
        r = self._rollout
        for array in (r.observations, r.previous_actions, r.starts):
            array[0] = array[-1]
        # One observation that is not finite would otherwise spoil the rest of its episode.
        self._states = [tuple(np.where(np.isfinite(x), x, 0) for x in s) for s in self._states]
        r.state = tuple(map(np.concatenate, zip(*self._states, strict=True)))
        r.versions[:], self.env_seconds = version, 0.0

        answers = [self._ask(0, k) for k in range(len(self._shares))]
        for t in range(len(r.actions)):
            for k, (share, _) in enumerate(self._shares):
                r.actions[t, share], r.log_probs[t, share], self._states[k] = answers[k]()
                self._step(t, share)
                if t + 1 < len(r.actions):
                    answers[k] = self._ask(t + 1, k)
        if self._standardiser:
            self._standardiser.update(r.observations[1:].reshape(r.rewards.size, -1))
        return r

    def _ask(self, t: int, k: int) -> Callable[[], Decision]:
        r, (share, policy) = self._rollout, self._shares[k]
        now = t, share
        return policy.ask(
            r.observations[now], r.previous_actions[now], r.starts[now], self._states[k]
        )

    def _step(self, t: int, share: slice) -> None:
        r, now, after = self._rollout, (t, share), (t + 1, share)
        out = StepArrays(
            r.observations[after],
            r.rewards[now],
            r.terminated[now],
            r.truncated[now],
            r.final_observations[now],
        )
        began = time.perf_counter()
        self.envs.step(r.actions[now], out, share.start)
        self.env_seconds += time.perf_counter() - began
        if self._standardiser:
            self._standardiser.apply(out.observations)
            for row in out.truncated.nonzero()[0]:
                self._standardiser.apply(out.final_observations[row])
        r.starts[after] = out.terminated | out.truncated
        r.previous_actions[after] = np.where(r.starts[after], 0, r.actions[now].T).T

    def tally(self) -> dict[str, float]:
        """What the last rollout adds to the run's counters."""
        r, games = self._rollout, self.envs.take_finished()
        self.longest_episode = max([self.longest_episode, *(length for _, length in games)])
        changed = (r.observations[1:] != r.observations[:-1]).reshape(r.rewards.size, -1).any(1)
        # A continuous action counts as the same only where it is clipped to the same bounds.
        taken = r.actions.clip(-1, 1) if self.envs.actions.continuous else r.actions
        repeats = Counter(map(bytes, taken.reshape(r.rewards.size, -1)))
        return {
            "rollouts": 1,
            "steps": r.rewards.size,
            "games": len(games),
            "score": sum(score for score, _ in games),
            "score_square": sum(score * score for score, _ in games),
            "length": sum(length for _, length in games),
            "rewarded_steps": int(np.count_nonzero(r.rewards)),
            "changed_steps": int(np.count_nonzero(changed)),
            "top_action_steps": max(repeats.values()),
            "env_seconds": self.env_seconds,
        }
