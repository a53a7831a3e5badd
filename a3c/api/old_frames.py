"""Finding the frames that a file of rl_a3c_pytorch was trained on, which it does not record."""

import statistics
from contextlib import ExitStack
from dataclasses import replace

from a3c.envs.frames import CLASSIC_STYLES, FrameStats
from a3c.envs.task import Task
from a3c.errors import InputError
from a3c.learning.policy import ModelPolicy
from a3c.runs.checkpoint import Checkpoint
from a3c.runs.prose import figure
from a3c.runtime import machine
from a3c.runtime.episodes import Patience, play

_EPISODES, _STEPS = 3, 500


def with_its_frames(saved: Checkpoint, year: str | None) -> tuple[Task, str | None]:
    """The model's task with the frames of that year, or else with those that it scores best on;
    and what to tell the user. A tie keeps the task's own."""
    task = saved.task
    if not saved.foreign:
        if year:
            raise InputError("--frames is for files of rl_a3c_pytorch. This model records its own.")
        return task, None
    if year:
        return replace(task, frames=CLASSIC_STYLES[year]), None
    assert task.rules is not None
    # The frames of 2017 and 2018 differ only in pooling, which an id with its own skip has not.
    years = [year for year in CLASSIC_STYLES if not (year == "2018" and task.rules.own_skip)]
    scores = {year: _brief_score(saved, CLASSIC_STYLES[year]) for year in years}
    best = max(years, key=lambda year: (scores[year], CLASSIC_STYLES[year] == task.frames))
    tried = ", ".join(f"{figure(score)} on those of {year}" for year, score in scores.items())
    return replace(task, frames=CLASSIC_STYLES[best]), (
        f"This file does not record its kind of frames. In a brief trial it scored {tried}, so it "
        f"gets those of {best}. --frames overrides that."
    )


def _brief_score(saved: Checkpoint, frames: str) -> float:
    steps = min(_STEPS, saved.task.episode_cap)
    make = replace(saved.task, frames=frames, max_episode_length=steps, stats=FrameStats()).maker()
    with machine.one_thread(), ExitStack() as stack:
        envs = [stack.enter_context(make()) for _ in range(_EPISODES)]
        episodes = play(ModelPolicy(saved.model, None), envs, range(_EPISODES), Patience())
        return statistics.fmean(episode.score for episode in episodes)
