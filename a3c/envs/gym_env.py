"""Making a Gymnasium environment, and saying what to change if it has the old gym's interface."""

import copy
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from a3c.envs.boundary import Boundary, EnvError
from a3c.errors import InputError

Env = gym.Env[Any, Any]

_ATTEMPTS = 3  # a constructor may fail now and then, as any other call may
_NEW_RESET = (
    "Write `def reset(self, *, seed=None, options=None)`, call `super().reset(seed=seed)` in it, "
    "and return `observation, {}`."
)
_NEW_STEP = (
    "Return `observation, reward, terminated, truncated, info`: `terminated` in a terminal "
    "state, and `truncated` at a time limit."
)
_NEW_CLASS = "Derive it from gymnasium.Env, and take its spaces from gymnasium.spaces."


def checked_env(make: Callable[[], Env], directory: str | None = None) -> Env:
    """The user's environment behind a Boundary. It starts in `directory`, if that is given."""

    def attempt() -> Env:
        with (boundary := Boundary(directory)):
            env = make()
        return _Checked(env, boundary)

    for _ in range(_ATTEMPTS - 1):
        with suppress(EnvError):
            return attempt()
    return attempt()


def make_gym_env(spec: EnvSpec, kwargs: dict[str, Any]) -> Env:
    """With no time limit."""
    kwargs = copy.deepcopy(kwargs)  # the constructor may change them
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*render_mode")  # what render() returns decides
            # A worker is sent the caller's ids, and may then import the module that registers one.
            warnings.filterwarnings("ignore", ".*Overriding environment")
            env = gym.make(spec, disable_env_checker=True, **{**kwargs, "max_episode_steps": -1})
    except TypeError as error:
        if refused := [key for key in kwargs if f"keyword argument '{key}'" in str(error)]:
            if refused == ["render_mode"]:
                raise cannot_draw(spec.id) from None
            raise InputError(f"--env-kwargs: {spec.id} takes no argument {refused[0]!r}.") from None
        if "gymnasium.Env" in str(error) or "Gym is incompatible" in str(error):
            raise InputError(
                f"{spec.id} makes no single Gymnasium environment. {_NEW_CLASS}"
            ) from None
        raise
    for name in ("observation_space", "action_space"):
        if not isinstance(getattr(env, name, None), gym.Space):
            env.close()
            raise InputError(f"{spec.id} has no {name} from gymnasium.spaces. Set self.{name}.")
    return env


def cannot_draw(env_id: str) -> InputError:
    return InputError(
        f"{env_id} cannot be watched, since it does not render. Let it take a `render_mode`, "
        'list "rgb_array" in metadata["render_modes"], and return an RGB array from render().'
    )


class _Checked(gym.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: Env, boundary: Boundary) -> None:
        super().__init__(env)
        self.boundary, self._has_masks = boundary, env.has_wrapper_attr("action_masks")

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        try:
            with self.boundary:
                result = self.env.reset(seed=seed, options=options)
        except EnvError as error:
            if any(f"keyword argument '{name}'" in str(error) for name in ("seed", "options")):
                raise InputError(f"This reset() takes no seed or options. {_NEW_RESET}") from None
            raise
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
            raise InputError(f"This reset() returns no info, as in the old gym. {_NEW_RESET}")
        return result[0], self._with_mask(result[1])

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        with self.boundary:
            result = self.env.step(action)
        if not isinstance(result, tuple | list):
            raise InputError(f"This step() returns {result!r:.80}. {_NEW_STEP}")
        if len(result) != 5:
            raise InputError(f"This step() returns {len(result)} values, and not 5. {_NEW_STEP}")
        observation, reward, terminated, truncated, info = result
        info = info or {} if terminated or truncated else self._with_mask(info or {})
        return observation, _number(reward), bool(terminated), bool(truncated), info

    def _with_mask(self, info: dict[str, Any]) -> dict[str, Any]:
        """The method is sb3-contrib's convention, and the key is Gymnasium's."""
        if not self._has_masks:
            return info
        with self.boundary:
            masks = self.env.get_wrapper_attr("action_masks")
            return info | {"action_mask": masks() if callable(masks) else masks}

    def render(self) -> Any:
        with self.boundary:
            try:
                return self.env.render()
            except NotImplementedError:
                return None

    def close(self) -> None:
        with self.boundary:
            self.env.close()


def _number(reward: Any) -> float:
    try:
        return float(reward.item() if hasattr(reward, "item") else reward)
    except (TypeError, ValueError, RuntimeError):
        raise InputError(f"A reward must be one number, and step() gave {reward!r:.80}.") from None
