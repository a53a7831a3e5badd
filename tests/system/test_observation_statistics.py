"""Outside Atari, observations are standardised by statistics that follow training."""

from pathlib import Path

import gymnasium as gym
import pytest
import toy_envs
from helpers import last, learn, train

import a3c
from a3c.runs import dat

QUICK = {"gamma": 0, "num_steps": 8, "lr": 3e-3, "hidden_size": 16}


@pytest.mark.parametrize(
    ("env", "flags"),
    [
        ("Thermostat", {"max_steps": 10_000}),
        ("LateSignal", {"max_steps": 10_000, "envs_per_worker": 4}),
    ],
)
def test_a_feature_that_random_play_did_not_vary_is_learned(env, flags):
    dat.save(learn(f"awkward_envs:{env}-v0", **QUICK, **flags), Path("last.dat"))
    agent = a3c.load("last.dat")
    env, total = agent.make_env(), 0
    env.unwrapped.age = 10**6
    for seed in range(6):
        observation = env.reset(seed=seed)[0]
        agent.reset()
        for _ in range(10):
            observation, reward, *_ = env.step(agent.act(observation))
            total += reward > 0
    assert total >= 57


@pytest.mark.parametrize("name", ["NormalizeObservation", "NormalizeReward"])
def test_a_normalising_wrapper_is_refused_as_unneeded(name):
    def make():
        return gym.wrappers.TimeLimit(getattr(gym.wrappers, name)(toy_envs.Match()), 5)

    with pytest.raises(a3c.InputError, match=f"Remove the {name} wrapper"):
        train(make)


@pytest.mark.parametrize("mode", ["hogwild", "ga3c"])
def test_the_statistics_of_all_workers_are_saved_and_resumed(mode):
    flags = {"workers": 2, "mode": mode, "run_name": "run", "resume": True}
    for steps in (3000, 5000):
        saved = last(train(max_steps=steps, **flags).run_dir)
        count, *means, _, time_variance = saved.observation_moments
        assert saved.step <= count - 1001 <= saved.step + 4 * 256  # random play's count too
        assert means == pytest.approx([0.5, 4.5], rel=0.1)
        assert saved.network().encoder.scale[1] == pytest.approx(time_variance**-0.5)
