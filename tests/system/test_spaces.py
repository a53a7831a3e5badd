"""Each kind of observation and action is learned, and what cannot be taken is explained."""

from pathlib import Path

import pytest
from helpers import QUICK, last, learn, train

import a3c
from a3c.runs import dat

GUESS = "space_envs:Guess-v0"
TASKS = [
    {"seen": "tiny numbers", "done": "MultiDiscrete", "pay": 1e-5},
    {"seen": "huge numbers", "done": "MultiBinary", "pay": 1e5},
    {"seen": "Discrete", "done": "Box"},
    {"seen": "a table", "done": "unbounded Box"},
    *({"seen": seen} for seen in ("MultiDiscrete", "MultiBinary", "Dict")),
    *({"seen": seen} for seen in ("grey", "channels first", "large, channels last")),
]


@pytest.mark.parametrize("task", TASKS, ids=str)
def test_each_kind_of_space_is_learned(task):
    quick = QUICK | {"max_steps": 5000, "envs_per_worker": 16, "passes": 1}
    dat.save(learn(GUESS, env_kwargs=task, **quick), Path("last.dat"))
    agent = a3c.load("last.dat")
    env, total = agent.make_env(), 0
    for seed in range(10):
        observation, terminated = env.reset(seed=seed)[0], False
        agent.reset()
        while not terminated:
            assert env.observation_space.contains(observation)
            observation, reward, terminated, _, _ = env.step(agent.act(observation))
            total += reward / env.unwrapped.pay / 10
    assert total > 9.1  # ignoring the coin scores at most 7


def test_ga3c_takes_continuous_actions_and_time_limits():
    flags = QUICK | {"min_batch": 64, "envs_per_worker": 16, "max_episode_length": 5, "passes": 1}
    task = {"done": "Box"}
    assert train(GUESS, env_kwargs=task, mode="ga3c", max_steps=5000, **flags).best_score > 4.2


def test_both_normalisations_are_saved_with_the_best_model():
    task = {"seen": "huge numbers", "pay": 1e5}
    first = train(GUESS, env_kwargs=task)
    loaded = last(train(GUESS, load=True, max_steps=1, num_steps=1).run_dir)
    assert loaded.network().encoder.scale[0] == pytest.approx(2e-7, rel=0.05)
    assert loaded.return_moments[0] > 1.5  # more than the one rollout of its own
    assert first.best_score > 1e5


@pytest.mark.parametrize(
    ("env", "kwargs", "best"),
    [("catch:Catch", {"size": 6}, 10), ("tmaze:TMaze", {"length": 3}, 1)],
)
def test_the_examples_are_solved(env, kwargs, best):
    flags = {"env_kwargs": kwargs, "warmup_updates": 10, "eval_every": "10k"}
    model = train(f"envs.{env}-v0", target_score=0.8 * best, max_steps="1M", **flags).best_model
    assert a3c.evaluate(model, num_episodes=50).mean >= 0.7 * best
