"""An episode that only goes round a cycle ends early, and one that is merely long does not."""

import numpy as np
import pytest
from helpers import make_env, settings_for, untrained

from a3c.learning.policy import ModelPolicy
from a3c.runtime.episodes import StallLimits, play


def episode_of(env, choose, limits, **kwargs):
    policy = ModelPolicy(
        untrained(settings_for(env, core="feedforward", env_kwargs=kwargs)).network(), None
    )
    policy.act = lambda inputs: {"action": np.int64([choose(inputs["observation"][0])])}
    return next(play(policy, [make_env(env, env_kwargs=kwargs)], [0], limits))


@pytest.mark.parametrize("penalty", [0, 0.01])
def test_a_move_that_changes_nothing_is_not_repeated_up_to_the_cap(penalty):
    limits = StallLimits.after_training(30, has_time_limit=False)
    episode = episode_of("awkward_envs:Doors-v0", lambda _: 0, limits, penalty=penalty)
    assert episode.stalled and episode.truncated and episode.length < 2100


@pytest.mark.parametrize(
    ("shifting", "limits"),
    [(True, StallLimits(cycling=200)), (False, StallLimits.after_training(3, True))],
    ids=["few states and no cycle", "a wait far longer than any in training"],
)
def test_a_long_episode_with_no_reward_is_played_to_its_end(shifting, limits):
    episode = episode_of(
        "awkward_envs:Tightrope-v0", lambda seen: seen[0], limits, shifting=shifting
    )
    assert (episode.total_reward, episode.length, episode.stalled) == (10, 1500, False)
