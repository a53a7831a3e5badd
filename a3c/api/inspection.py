"""Trying an environment before training, to refuse what would otherwise train wrongly."""

import time
from collections.abc import Callable
from contextlib import ExitStack, suppress

import gymnasium as gym

from a3c.envs.boundary import EnvError
from a3c.envs.gym_env import Env
from a3c.envs.packed import PackedEnv
from a3c.envs.probe import episode_length
from a3c.errors import InputError
from a3c.runtime.environments import too_many_copies
from a3c.runtime.seeding import global_generators

_COMPARED_STEPS, _COMPARED_SECONDS = 20, 0.5
_NORMALISING = {
    gym.wrappers.NormalizeObservation: "standardises observations",
    gym.wrappers.NormalizeReward: "scales rewards",
}
# Steps in an episode, where neither the environment nor the user sets a limit.
_ENDLESS_CAP, _USUAL_CAP, LONGEST_CAP = 10_000, 100_000, 1_000_000
_ENDLESS_STEPS, _SEARCH_SECONDS = 200_000, 5.0


def refuse_normalising_wrappers(env: Env, own_encoder: bool) -> None:
    while isinstance(env, gym.Wrapper):
        for wrapper, job in _NORMALISING.items():
            if isinstance(env, wrapper) and getattr(env, "update_running_mean", True):
                raise InputError(
                    f"Remove the {wrapper.__name__} wrapper, and any clipping that follows it. a3c "
                    f"{job} itself, and saves those statistics with the model. The wrapper's would "
                    "differ in every copy of the environment, and be lost."
                    + " For your encoder, set `standardise_observations = True` on its class."
                    * own_encoder
                )
        env = env.env


def refuse_copies_that_interfere(env: PackedEnv, make: Callable[[], PackedEnv]) -> None:
    """A worker steps many copies in turn, so a second one must not disturb the first."""
    with ExitStack() as stack:
        try:
            other = stack.enter_context(make())
        except EnvError as error:
            raise InputError(too_many_copies(1, error)) from None
        if other.unwrapped is env.unwrapped:
            raise InputError(
                "Every copy of the environment is the same object, so they would all step one "
                "episode. Create it inside the function, as in `lambda: MyEnv()`, or give "
                "--envs-per-worker 1."
            )
        if _interfere(env, other):
            raise InputError(
                "Copies of the environment share state: stepping one changes what another returns. "
                "Keep the state on `self`, and not on the class or in a module, or give "
                "--envs-per-worker 1."
            )


def independent_copies(
    make: Callable[[], PackedEnv], most: int, stack: ExitStack
) -> list[PackedEnv]:
    """As many as can play side by side in this process, up to `most`. `stack` closes them."""
    envs = [stack.enter_context(make())]
    with suppress(EnvError):
        while len(envs) < most:
            other = stack.enter_context(make())
            if len(envs) == 1 and (
                other.unwrapped is envs[0].unwrapped or _interfere(envs[0], other)
            ):
                break
            envs.append(other)
    return envs


def fallback_cap(env: PackedEnv, episodes_end: bool) -> tuple[int, str | None]:
    """A limit for an environment with none, far beyond any episode that ends by itself; and a
    warning if it is a guess. `episodes_end` says that a short trial has seen one end."""
    if episodes_end:
        return _USUAL_CAP, None
    steps, ended = episode_length(env, LONGEST_CAP, _SEARCH_SECONDS)
    if ended:
        return max(_USUAL_CAP, 2 * steps), None
    cap = _ENDLESS_CAP if steps >= _ENDLESS_STEPS else LONGEST_CAP
    return cap, (
        f"The environment registers no time limit, and a random episode had not ended after "
        f"{steps:,} steps. a3c truncates its episodes after {cap:,} steps. Scores need whole "
        "episodes, so set the length that you mean with --max-episode-length."
    )


def _interfere(env: PackedEnv, other: PackedEnv) -> bool:
    """Whether a seeded episode always goes one way alone, and another way beside a second copy."""
    if env.observations.atari:
        return False
    errors: list[EnvError] = []  # an exception changes an episode too
    env.on_error = errors.append
    env.action_space.seed(0)
    actions = [env.action_space.sample() for _ in range(_COMPARED_STEPS)]
    alone = _trace(env, None, actions, time.monotonic() + _COMPARED_SECONDS)
    actions = actions[: len(alone)]
    # Twice each, so that an environment which no seed repeats is not refused by chance.
    trials = (_trace(env, beside, actions) == alone for beside in (other, None) * 2)
    pattern = zip(trials, (False, True) * 2, strict=True)
    return all(same == expected for same, expected in pattern) and not errors


def _trace(
    env: PackedEnv, beside: PackedEnv | None, actions: list[object], deadline: float | None = None
) -> list[tuple[bytes, str, bool]]:
    steps = []
    with global_generators(0):
        env.reset(seed=0)
        for index, action in enumerate(actions):
            if beside:
                with global_generators(1):  # to share these is harmless
                    if not index or any(beside.step(beside.allowed(actions[-index]))[2:4]):
                        beside.reset(seed=1 + index)
            observation, reward, terminated, truncated, _ = env.step(env.allowed(action))
            steps.append((observation.tobytes(), repr(reward), terminated))
            if terminated or truncated or (index and deadline and time.monotonic() > deadline):
                break
    return steps
