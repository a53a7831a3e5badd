"""Outside Atari, observations are standardised by statistics that follow training."""

from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
import toy_envs
from helpers import collector_for, last, learn, mean_return, settings_for, train, untrained

import a3c
from a3c.learning.learner import Learner
from a3c.runs import dat
from a3c.runtime.shared import Shared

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


@pytest.mark.parametrize(("shape", "high"), [((4, 4, 4), "inf"), ((6, 5), 1e6)])
def test_a_table_that_is_shaped_like_an_image_is_learned(shape, high):
    kwargs = {"shape": shape, "high": high}
    learned = learn("awkward_envs:Ledger-v0", env_kwargs=kwargs, max_steps=6000, **QUICK)
    assert mean_return(learned) > 9.5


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


def test_learning_sees_what_acting_saw_while_the_statistics_move():
    settings = settings_for(workers=2, num_steps=3)
    start = untrained(settings)
    start.weights["actor.weight"] *= 300
    shared, rng = Shared(settings, start), np.random.default_rng(0)
    collector = collector_for(settings, model := shared.local_model(), 0, shared.standardiser(0))
    other_worker, scales = shared.standardiser(1), set()
    for _ in range(4):
        rollout = collector.collect()
        other_worker.update(rng.normal(3, 3, (50, 2)).astype(np.float32))
        assert abs(Learner(model, settings).compute_gradient(rollout)["kl"]) < 1e-6
        scales.add(
            shared.snapshot(shared.local_model(), start.env).network().encoder.scale[0].item()
        )
    assert len(scales) == 4


def test_pooled_moments_are_those_of_all_the_data_and_a_spike_does_not_hide_a_feature():
    settings, rng = settings_for(workers=2), np.random.default_rng(0)
    shared = Shared(settings, start := untrained(settings))
    data = rng.normal([1e4, 0], [1, 1e-5], (20, 500, 2)).astype(np.float32)
    workers = [shared.standardiser(0), shared.standardiser(1)]

    def add(worker, observations):
        worker.apply(standardised := observations.copy())
        worker.update(standardised)
        return shared.snapshot(start.network(), start.env).network().encoder

    for turn, observations in enumerate(data):
        encoder = add(workers[turn % 2], observations)
    flat = torch.from_numpy(data).flatten(0, 1).double()
    torch.testing.assert_close(encoder.mean.double(), flat.mean(0), rtol=1e-6, atol=1e-9)
    torch.testing.assert_close(encoder.scale.double(), 1 / flat.std(0), rtol=1e-3, atol=0)
    assert add(workers[0], np.float32([[1e4, 1e9]])).scale[1] > 0.9e5
