"""A task: plain data from which any process can make the same environment."""

import functools
import io
import math
import pickle
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import Any

import cloudpickle
import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator

from a3c.envs.actions import Actions
from a3c.envs.atari import AtariEnv, Rules
from a3c.envs.boundary import Boundary, guarded
from a3c.envs.crops import Crop, crop_for
from a3c.envs.frames import FrameStats
from a3c.envs.ids import atari_id, directory_of, registered
from a3c.envs.observations import Observations
from a3c.envs.other import make_other
from a3c.envs.packed import Packed
from a3c.envs.scores import reference_scores
from a3c.errors import InputError
from a3c.settings import Settings

Env = gym.Env[Any, Any]

_ATARI_FRAME_CAP = 108_000  # half an hour of play, as in published results


@dataclass(frozen=True)
class Task:
    id: str
    kwargs: dict[str, Any] = field(default_factory=dict)
    max_episode_length: int | None = None
    # Outside Atari:
    fallback_cap: int = 100_000  # steps in an episode, where nothing else sets a limit
    most_copies: int | None = None  # as many as training opened in one process
    tables_as_images: bool = False  # for models of format 1
    # For Atari only:
    skip_rate: int = 4
    frames: str = "fast"  # or one of frames.CLASSIC_STYLES
    crop: Crop | None = None
    six_actions: bool = False
    always_fires: bool = False  # for older models: FIRE is pressed in every game that has it
    sticky_serve: bool = False  # for older models: a sticky action can take that press's place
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
    def time_limit(self) -> int | None:
        """The limit on an episode's steps that the user or the environment has set, if any."""
        if self.max_episode_length:
            return self.max_episode_length
        if rules := self.rules:
            return math.ceil(_ATARI_FRAME_CAP * len(rules.skips) / sum(rules.skips))
        return self.kwargs.get("max_episode_steps") or registered(self.id).max_episode_steps

    @property
    def episode_cap(self) -> int:
        return self.time_limit or self.fallback_cap

    @property
    def cap_warning(self) -> str:
        """What to say when an episode reaches the fallback cap."""
        return (
            f"An episode was truncated after {self.fallback_cap:,} steps. That limit is a3c's own, "
            f"since {self.id} registers none. Set another with --max-episode-length."
        )

    def facts(self, observations: Observations, actions: Actions) -> dict[str, Any]:
        """What the id implies, for the record and for the start-up message."""
        rules, reference = self.rules, reference_scores(self.id, self.kwargs)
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
            with guarded(self.id), Boundary():
                creator: Any = load_env_creator(spec.entry_point)
            spec = replace(spec, entry_point=creator)
        kwargs = self.kwargs | ({"render_mode": "rgb_array"} if drawn else {})
        arguments = (spec, kwargs, directory_of(self.id), self.episode_cap, self.tables_as_images)
        return functools.partial(_make_other, *arguments)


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


def _make_atari(task: Task, rules: Rules, drawn: bool) -> Packed:
    env = AtariEnv(
        rules,
        task.frames,
        task.crop,
        task.stats,
        six_actions=task.six_actions,
        always_fires=task.always_fires,
        sticky_serve=task.sticky_serve,
        drawn=drawn,
    )
    return Packed(gym.wrappers.TimeLimit(env, task.episode_cap))


def _make_other(
    spec: EnvSpec, kwargs: dict[str, Any], directory: str | None, cap: int, tables_as_images: bool
) -> Packed:
    with ExitStack() as unless_refused:
        env = unless_refused.enter_context(make_other(spec, kwargs, directory))
        packed = Packed(gym.wrappers.TimeLimit(env, cap), tables_as_images=tables_as_images)
        unless_refused.pop_all()
    return packed
