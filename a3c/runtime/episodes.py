"""Playing whole episodes with frozen weights."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from a3c.arrays import Array
from a3c.envs.gym_env import Env
from a3c.envs.packed import Logged
from a3c.learning.policy import ModelPolicy
from a3c.learning.rollout import zeros

_LONGEST_CYCLE = 16  # in steps


@dataclass
class Episode:
    total_reward: float = 0.0
    length: int = 0
    truncated: bool = False
    stalled: bool = False  # it was truncated because nothing more was going to happen
    logged: Logged = field(default_factory=dict)


@dataclass(frozen=True)
class StallLimits:
    """After how many steps without a reward an episode counts as stalled."""

    cycling: float = math.inf  # if its observations and actions have only gone round a short cycle
    moving: float = math.inf  # even if they have not
    ignores_penalties: bool = False  # a negative reward does not count as a reward

    @classmethod
    def after_training(cls, longest_episode: int | None, has_time_limit: bool) -> "StallLimits":
        """Far beyond any training episode, so that a wait which is part of the task is no stall.
        Where a time limit will end the episode, its penalties are all counted."""
        if not longest_episode:
            return cls()
        if has_time_limit:
            return cls(max(5000, 10 * longest_episode))
        steps = 10 * longest_episode
        return cls(max(2000, steps), max(10_000, steps), ignores_penalties=True)


@dataclass
class _Slot:
    """One environment with an episode in progress."""

    env: Env
    observation: Array
    episode: Episode = field(default_factory=Episode)
    start: bool = True
    failed: bool = False
    rewarded_at: int = 0
    history: list[int] = field(default_factory=list)  # a hash of each step since the last reward


def new_seeds(rng: np.random.Generator, episodes: int) -> list[int]:
    return list(rng.integers(2**31, size=episodes).tolist())


def play(
    policy: ModelPolicy,
    envs: Sequence[Env],
    seeds: Sequence[int | None],
    limits: StallLimits,
    on_step: Callable[[], object] = lambda: None,
) -> Iterator[Episode]:
    """Play an episode for each seed, side by side. Every episode that is begun is finished:
    stopping at the first so many to end would favour short ones. One in which the environment
    raises is replaced by another."""
    unbegun = deque(seeds)

    def begin(env: Env, seed: int | None) -> _Slot:
        slot = _Slot(env, env.reset(seed=seed)[0])
        on_step()
        return slot

    slots = [begin(env, unbegun.popleft()) for env in envs[: len(seeds)]]
    # The inputs that carry over from one step to the next, with a row for each slot.
    carried = zeros(policy.spec.state | {"action": policy.spec.decisions["action"]}, len(slots))
    while slots:
        starts = np.array([slot.start for slot in slots])
        carried["action"][starts] = 0
        inputs = {"previous_action": carried["action"], "episode_start": starts}
        inputs["observation"] = np.stack([slot.observation for slot in slots])
        if "action_mask" in policy.spec.inputs:
            inputs["action_mask"] = np.stack([s.env.get_wrapper_attr("action_mask") for s in slots])
        carried = policy.act(inputs | {name: carried[name] for name in policy.spec.state})
        staying = []
        for index, action in enumerate(carried["action"]):
            ended = _step(slot := slots[index], action, limits)
            on_step()
            if slot.failed:
                slots[index] = begin(slot.env, None)
            elif ended:
                slot.episode.logged = slot.env.get_wrapper_attr("logged")()
                yield slot.episode
                if not unbegun:
                    continue
                slots[index] = begin(slot.env, unbegun.popleft())
            staying.append(index)
        if len(staying) < len(slots):
            slots = [slots[index] for index in staying]
            carried = {name: array[staying] for name, array in carried.items()}


def _step(slot: _Slot, action: Any, limits: StallLimits) -> bool:
    """True if that ended the episode."""
    slot.observation, reward, terminated, truncated, info = slot.env.step(action)
    slot.start = bool(info.get("life_lost"))  # the recurrent state is reset, as in training
    slot.failed, episode = "failed" in info, slot.episode
    episode.total_reward += float(reward)
    episode.length += 1
    if float(reward) > 0 or (reward and not limits.ignores_penalties):
        slot.rewarded_at, slot.history = episode.length, []
    elif math.isfinite(limits.cycling):
        slot.history.append(hash((slot.observation.tobytes(), np.round(action, 3).tobytes())))
    episode.stalled = not (terminated or truncated) and (
        _cycles(slot.history, limits.cycling) or episode.length - slot.rewarded_at >= limits.moving
    )
    episode.truncated = bool((truncated or episode.stalled) and not terminated)
    return bool(terminated or episode.truncated)


def _cycles(history: list[int], steps: float) -> bool:
    """Whether the last so many steps have a short period. It looks only at every hundredth."""
    if len(history) < steps or len(history) % 100:
        return False
    del history[: -100 * math.ceil(steps / 100)]
    return any(history[period:] == history[:-period] for period in range(1, _LONGEST_CYCLE + 1))
