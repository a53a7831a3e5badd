"""Input as people really give it."""

import gymnasium as gym
import numpy as np
from helpers import train

import a3c


def test_the_advice_for_ram_ids_works():
    def make():
        return gym.make("ale_py:ALE/Pong-v5", obs_type="ram")

    flags = {"envs_per_worker": 1, "max_episode_length": 5, "max_steps": 1}
    assert a3c.load(train(make, **flags).best_model, env=make).act(np.zeros(128)) in range(6)
