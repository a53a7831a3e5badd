"""Finding the frames that a file of rl_a3c_pytorch was trained on, which it does not record."""

import statistics
from contextlib import ExitStack
from dataclasses import replace

from a3c.envs.atari.classic import YEARS
from a3c.envs.config import EnvConfig
from a3c.envs.factory import EnvFactory
from a3c.errors import InputError
from a3c.learning.policy import ModelPolicy
from a3c.runs.checkpoint import Checkpoint
from a3c.runs.formatting import figure
from a3c.runtime import machine
from a3c.runtime.episodes import StallLimits, play

_EPISODES, _STEPS = 3, 500


def with_its_frames(saved: Checkpoint, year: str | None) -> tuple[EnvConfig, str | None]:
    """The model's environment with that year's frames, or else with those that it scores best on;
    and what to tell the user. A tie keeps the first guess."""
    config = saved.env
    if not saved.legacy:
        if year:
            raise InputError("--frames is for files of rl_a3c_pytorch. This model records its own.")
        return config, None
    if year:
        return replace(config, frames=year), None
    assert config.atari is not None
    # The frames of 2017 and 2018 differ only in pooling, which an id with its own skip has not.
    years = [year for year in YEARS if not (year == "2018" and config.atari.own_skip)]
    scores = {year: _brief_score(saved, year) for year in years}
    best = max(years, key=lambda year: (scores[year], year == config.frames))
    tried = ", ".join(f"{figure(score)} on those of {year}" for year, score in scores.items())
    return replace(config, frames=best), (
        f"This file does not record its kind of frames. In a brief trial it scored {tried}, so it "
        f"gets those of {best}. --frames overrides that."
    )


def _brief_score(saved: Checkpoint, frames: str) -> float:
    steps = min(_STEPS, saved.env.episode_cap)
    make = EnvFactory(replace(saved.env, frames=frames, max_episode_length=steps))
    with machine.one_thread(), ExitStack() as stack:
        envs = [stack.enter_context(make()) for _ in range(_EPISODES)]
        episodes = play(ModelPolicy(saved.network(), None), envs, range(_EPISODES), StallLimits())
        return statistics.fmean(episode.total_reward for episode in episodes)
