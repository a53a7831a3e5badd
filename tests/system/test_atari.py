"""Our environment code, on the real emulator."""

import numpy as np
import pytest
from helpers import collector_for, make_env, settings_for, untrained

from a3c.envs.ids import atari_games


def test_all_104_games_take_100_steps():
    assert len(atari_games()) == 104
    for game in atari_games():
        env = make_env(f"ALE/{game}-v5")
        env.reset(seed=0)
        env.action_space.seed(0)
        for _ in range(100):
            observation, reward, over, _, _ = env.step(env.action_space.sample())
            assert observation in env.observation_space and np.isfinite(reward), game
            if over:
                env.reset()
        assert observation.any(), game


@pytest.mark.parametrize("preset", ["fast", "classic"])
def test_a_lost_life_ends_the_episode_and_the_game_goes_on(preset):
    settings = settings_for("MsPacman-v0", preset=preset, envs_per_worker=1, num_steps=1)
    collector = collector_for(settings, untrained(settings).network())
    ale, total, frames_at_deaths = collector.envs.envs[0].unwrapped.ale, 0, []
    while not (games := collector.envs.take_finished()):
        rollout = collector.collect()
        total += rollout["reward"].sum()
        if rollout["terminated"].any():
            frames_at_deaths.append(ale.getEpisodeFrameNumber())
    first, second, after_reset = frames_at_deaths
    assert after_reset < 100 < first < second
    assert games[0][1] == total > 0
