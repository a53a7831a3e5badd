"""Stepping environments with a policy, to fill rollouts."""

import time
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from a3c.arrays import Array, Arrays
from a3c.envs.batch import EnvBatch, Finished
from a3c.learning.policy import Policy
from a3c.learning.rollout import RolloutSpec, zeros
from a3c.models.normalisation import Standardiser


class Collector:
    """Each policy has an equal share of the environments. With two, one share is stepped while
    the other's actions are computed."""

    def __init__(
        self,
        envs: EnvBatch,
        policies: Sequence[Policy],
        spec: RolloutSpec,
        length: int,
        standardiser: Standardiser | None = None,
    ) -> None:
        self.envs, self._spec, self._standardiser = envs, spec, standardiser
        self.longest_episode = 0
        self.env_seconds = 0.0  # spent in the environments during the last rollout
        size = (count := len(envs.envs)) // len(policies)
        self._shares = [(slice(k * size, (k + 1) * size), p) for k, p in enumerate(policies)]
        self._state, self._rollout = zeros(spec.state, count), spec.new_rollout(length, count)
        self._rollout["observation"][-1] = envs.first_observations
        self._rollout["episode_start"][-1] = True
        if "action_mask" in spec.inputs:
            self._rollout["action_mask"][-1] = [env.action_mask for env in envs.envs]
        if standardiser:
            standardiser.apply(self._rollout["observation"][-1])

    def collect(self, **constants: Array | int) -> Arrays:
        """Continues from the previous rollout, and reuses its arrays. `constants` fill those of
        their names, for all steps."""
        rollout, steps = self._rollout, len(self._rollout["action"])
        for name in self._spec.inputs:
            rollout[name][0] = rollout[name][-1]
        for name, state in self._state.items():
            state[~np.isfinite(state)] = 0  # or one NaN observation would spoil its whole episode
            rollout[name][0] = state
        for name, value in constants.items():
            rollout[name][:] = value
        self.env_seconds = 0.0

        answers = [self._ask(policy, 0, share) for share, policy in self._shares]
        for t in range(steps):
            for k, (share, policy) in enumerate(self._shares):
                for name, array in answers[k]().items():
                    (self._state[name] if name in self._state else rollout[name][t])[share] = array
                self._step(t, share)
                if t + 1 < steps:
                    answers[k] = self._ask(policy, t + 1, share)
        if self._standardiser:
            self._standardiser.update(
                rollout["observation"][1:].reshape(rollout["reward"].size, -1)
            )
        return rollout

    def _ask(self, policy: Policy, t: int, share: slice) -> Callable[[], Arrays]:
        inputs = {name: self._rollout[name][t, share] for name in self._spec.inputs}
        return policy.ask(inputs | {name: state[share] for name, state in self._state.items()})

    def _step(self, t: int, share: slice) -> None:
        out = {name: self._rollout[name][t, share] for name in self._spec.outcomes}
        out |= {name: self._rollout[name][t + 1, share] for name in self._spec.inputs}
        actions, began = self._rollout["action"][t, share], time.perf_counter()
        self.envs.step(actions, out, share.start)
        self.env_seconds += time.perf_counter() - began
        if self._standardiser:
            self._standardiser.apply(out["observation"])
            for row in out["truncated"].nonzero()[0]:
                self._standardiser.apply(out["final_observation"][row])
        out["episode_start"][:] = out["terminated"] | out["truncated"]
        out["previous_action"][:] = np.where(out["episode_start"], 0, actions.T).T

    def counts(self, episodes: list[Finished]) -> dict[str, float]:
        """What the last rollout, in which those episodes ended, adds to the run's counters."""
        observations, actions, rewards = (
            self._rollout[k] for k in ("observation", "action", "reward")
        )
        returns, lengths = [each[1] for each in episodes], [each[2] for each in episodes]
        self.longest_episode = max([self.longest_episode, *lengths])
        changed = (observations[1:] != observations[:-1]).reshape(rewards.size, -1).any(1)
        # Two continuous actions count as the same only if they are clipped to the same bounds.
        taken = actions.clip(-1, 1) if self.envs.actions.continuous else actions
        return {
            "rollouts": 1,
            "steps": rewards.size,
            "episodes": len(episodes),
            "return": sum(returns),
            "return_square": sum(total * total for total in returns),
            "length": sum(lengths),
            "rewarded_steps": int(np.count_nonzero(rewards)),
            "changed_steps": int(np.count_nonzero(changed)),
            "top_action_steps": max(Counter(map(bytes, taken.reshape(rewards.size, -1))).values()),
            "env_seconds": self.env_seconds,
        }
