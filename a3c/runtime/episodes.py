"""Playing whole episodes with frozen weights."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from a3c.arrays import Array
from a3c.envs.gym_env import Env
from a3c.learning.policy import ModelPolicy
from a3c.learning.rollout import zeros

_LONGEST_CYCLE = 16  # in steps


@dataclass
class Episode:
    total_reward: float = 0.0
    length: int = 0
    truncated: bool = False
    stalled: bool = False  # it was truncated because nothing more was going to happen


@dataclass(frozen=True)
class StallLimits:
    """After how many steps without a reward an episode counts as stalled."""

    repeating: float = math.inf  # if it also only repeats its recent observations
    moving: float = math.inf  # even if it does not
    ignores_penalties: bool = False  # a negative reward does not count as one

    @classmethod
    def after_training(cls, episode_length: float | None, has_time_limit: bool) -> "StallLimits":
        """Several times a training episode's length, so that a wait which is part of the task is
        no stall. Where a time limit will end the episode, its penalties are all counted."""
        if episode_length is None:
            return cls()
        repeating = max(500, 3 * episode_length)
        if has_time_limit:
            return cls(repeating)
        return cls(repeating, max(10_000, 10 * episode_length), ignores_penalties=True)


@dataclass
class _Slot:
    """One environment with an episode in progress."""

    env: Env
    observation: Array
    episode: Episode = field(default_factory=Episode)
    start: bool = True
    failed: bool = False
    rewarded_at: int = 0
    progressed_at: int = 0  # the latest step with a reward or a new observation
    recent: deque[int] = field(default_factory=lambda: deque(maxlen=_LONGEST_CYCLE))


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
        slot.rewarded_at = slot.progressed_at = episode.length
    elif math.isfinite(limits.repeating):
        if (key := hash(slot.observation.tobytes())) not in slot.recent:
            slot.progressed_at = episode.length
        slot.recent.append(key)
    episode.stalled = not (terminated or truncated) and (
        episode.length - slot.progressed_at >= limits.repeating
        or episode.length - slot.rewarded_at >= limits.moving
    )
    episode.truncated = bool((truncated or episode.stalled) and not terminated)
    return bool(terminated or episode.truncated)
