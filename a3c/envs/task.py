"""A task: plain data from which any process can make the same environment."""

import functools
import io
import math
import pickle
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import cloudpickle
import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator

from a3c.envs.actions import Actions
from a3c.envs.atari import AtariEnv, Rules
from a3c.envs.crops import Crop, crop_for
from a3c.envs.frames import FrameStats
from a3c.envs.ids import atari_id, registered
from a3c.envs.observations import Observations
from a3c.envs.other import make_other
from a3c.envs.packed import Packed
from a3c.envs.scores import reference_scores
from a3c.errors import InputError, RunError
from a3c.settings import Settings

Env = gym.Env[Any, Any]

_ATARI_FRAME_CAP = 108_000  # half an hour of play, as in published results
_OTHER_STEP_CAP = 10_000  # for environments that name no limit, so that every game ends


@dataclass(frozen=True)
class Task:
    id: str
    kwargs: dict[str, Any] = field(default_factory=dict)
    max_episode_length: int | None = None
    # For Atari only:
    skip_rate: int = 4
    frames: str = "fast"  # or "classic", or "old"
    crop: Crop | None = None
    six_actions: bool = False
    stats: FrameStats = field(default_factory=FrameStats)  # each process updates its own copy

    @classmethod
    def of(cls, settings: Settings) -> "Task":
        task = cls(settings.env, settings.env_kwargs or {}, settings.max_episode_length)
        if atari := atari_id(task.id):
            crop = crop_for(atari.game, settings.preset, settings.env_config)
            return replace(task, skip_rate=settings.skip_rate, frames=settings.preset, crop=crop)
        return task

    @property
    def rules(self) -> Rules | None:
        """None unless this is an Atari game."""
        atari = atari_id(self.id)
        return Rules.of(atari, self.skip_rate, self.kwargs) if atari else None

    @property
    def episode_cap(self) -> int:
        if self.max_episode_length:
            return self.max_episode_length
        if rules := self.rules:
            return math.ceil(_ATARI_FRAME_CAP * len(rules.skips) / sum(rules.skips))
        own = self.kwargs.get("max_episode_steps") or registered(self.id).max_episode_steps
        return own or _OTHER_STEP_CAP

    def facts(self, observations: Observations, actions: Actions) -> dict[str, Any]:
        """What the id implies, for the record and for the start-up message."""
        rules, reference = self.rules, reference_scores(self.id)
        return {
            "env": self.id,
            "game": rules and rules.game,
            "skip": rules and list(rules.skips),
            "sticky": rules and rules.sticky,
            "crop": self.crop and [self.crop.rows.start, self.crop.rows.stop],
            "observations": str(observations),
            "actions": actions.outputs,
            "action_space": str(actions),
            "continuous": actions.continuous,
            "episode_cap": self.episode_cap,
            "random_score": reference and reference.random,
            "human_score": reference and reference.human,
        }

    def maker(self, *, drawn: bool = False) -> Callable[[], Packed]:
        """A function that makes the environment, also where its id was never registered. One that
        is `drawn` returns pictures from render()."""
        if rules := self.rules:
            return functools.partial(_make_atari, self, rules, drawn)
        spec = registered(self.id)
        if isinstance(spec.entry_point, str):
            # Looked up here, because "__main__:Class" means something else in a worker.
            with guarded(self.id):
                creator: Any = load_env_creator(spec.entry_point)
            spec = replace(spec, entry_point=creator)
        kwargs = self.kwargs | ({"render_mode": "rgb_array"} if drawn else {})
        return functools.partial(_make_other, spec, kwargs, self.episode_cap)


def pickled(value: object, pickler: type[pickle.Pickler] = cloudpickle.Pickler) -> bytes:
    """Plain pickle cannot carry a class or function from the caller's script or notebook."""
    try:
        pickler(file := io.BytesIO()).dump(value)
        return file.getvalue()
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(
            f"The environment cannot be sent to the workers: {error}. Create such objects inside "
            "the function or class that makes it."
        ) from None


@contextmanager
def guarded(env_id: str, patience: float | None = None) -> Iterator[None]:
    """Report an exception in the user's environment as theirs, with its traceback. No supervisor
    watches this process, so after `patience` seconds also say where the environment is."""
    caller = threading.get_ident()

    def report() -> None:
        stack = "".join(traceback.format_stack(sys._current_frames()[caller], limit=8))
        print(f"WARNING: {env_id} is slow to start, or hangs. It is at:\n{stack}", file=sys.stderr)

    timer = threading.Timer(patience or 0, report)
    if patience:
        timer.start()
    try:
        yield
    except (InputError, RunError):
        raise
    except gym.error.DependencyNotInstalled as error:
        raise InputError(f"{env_id} needs a package that is missing: {error}") from None
    except Exception as error:
        raise RunError(f"The environment {env_id} raised:\n{traceback.format_exc()}") from error
    finally:
        timer.cancel()


def _make_atari(task: Task, rules: Rules, drawn: bool) -> Packed:
    env = AtariEnv(rules, task.frames, task.crop, task.stats, task.six_actions, drawn)
    return Packed(gym.wrappers.TimeLimit(env, task.episode_cap))


def _make_other(spec: EnvSpec, kwargs: dict[str, Any], cap: int) -> Packed:
    return Packed(gym.wrappers.TimeLimit(make_other(spec, kwargs), cap))
