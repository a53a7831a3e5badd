"""Whole runs on tasks with known answers. With one Hogwild worker, each is the same every time."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from helpers import PONG, STEERED, heads_for, last, learn, mean_return, records_of, train

import a3c
from a3c.api.agent import Agent
from a3c.api.plan import new_run
from a3c.learning.policy import ModelPolicy
from a3c.runs import dat
from a3c.runtime.seeding import SeedStream


def cue_score(model, forget):
    agent = a3c.load(model)
    env, total = agent.make_env(), 0
    for episode in range(100):
        observation, over = env.reset(seed=episode)[0], False
        agent.reset()
        while not over:
            if forget:
                agent.reset()
            observation, reward, over, _, _ = env.step(agent.act(observation))
            total += reward
    return total / 100


@pytest.mark.parametrize(
    "flags",
    [{"max_steps": 25_000, "lr": 1.5e-3}, {"max_steps": 30_000, "mode": "ga3c", "min_batch": 160}],
    ids=["hogwild", "ga3c"],
)
def test_a_task_that_needs_memory_is_solved_and_only_with_memory(flags):
    model = train("toy_envs:Cue-v0", num_steps=10, **flags).run_dir / "last.dat"
    assert cue_score(model, forget=False) == 1
    assert cue_score(model, forget=True) < 0.65


@pytest.mark.parametrize("envs", [1, 2])
def test_rollouts_of_one_step_still_learn(envs):
    flags = {"num_steps": 1, "envs_per_worker": envs, "gamma": 0, "core": "feedforward"}
    assert mean_return(learn(max_steps=500 * envs, **flags), sample=True) > 8.5


def test_the_feedforward_core_learns_what_needs_no_memory():
    assert mean_return(learn(core="feedforward", max_steps=6000, num_steps=8)) == 10


@pytest.mark.parametrize(
    ("flags", "value"),
    [
        ({"max_episode_length": 3}, 1 / (1 - 0.8)),
        ({"env_kwargs": {"ends_at": 1}}, 1),
    ],
    ids=["a time limit bootstraps", "a death does not"],
)
def test_what_the_critic_learns(flags, value):
    flags |= {"gamma": 0.8, "reward_scaling": False, "num_steps": 4, "lr_schedule": "linear"}
    flags |= {"core": "feedforward", "warmup_updates": 0}
    model = learn("toy_envs:Endless-v0", max_steps=10_000, lr=3e-3, **flags).network()
    found = heads_for(model, torch.full((1, 1, 2), 0.3))["critic"]
    assert found.item() == pytest.approx(value, rel=0.03)


def test_a_run_reports_the_returns_and_lengths_of_whole_episodes():
    result = train("toy_envs:Lives-v0")
    record = records_of(result.run_dir, "train")[-1]
    assert (record["score"], record["episode_length"], result.best_score) == (30, 15, 30)


def test_one_worker_and_one_seed_give_the_same_weights_twice():
    first, again, other = (last(train(seed=seed).run_dir).fingerprint for seed in (1, 1, 2))
    assert first == again != other


def test_on_atari_too_a_seed_gives_the_same_weights_twice():
    flags = {"envs_per_worker": 2, "max_steps": 130, "max_episode_length": 40}
    assert learn("Pong-v0", **flags).fingerprint == learn("Pong-v0", **flags).fingerprint


def test_no_two_seeds_or_workers_share_a_stream():
    for seed in (1, 2):
        train(STEERED, seed=seed, workers=3, envs_per_worker=1)
    seeds = [json.loads(path.read_text())[0] for path in Path().glob("seen-*.json")]
    assert len(set(seeds)) == len(seeds) >= 7
    streams = [
        stream.rng(seed, k, 0) for stream in SeedStream for seed in (1, 2) for k in range(16)
    ]
    assert len({rng.integers(2**62) for rng in streams}) == len(streams)


PLAY = """
import sys, a3c, json
def actions(agent):
    env = agent.make_env()
    observation, taken = env.reset(seed=5)[0], []
    for _ in range(40):
        taken.append(agent.act(observation))
        observation = env.step(len(taken) % 4)[0]
    return taken
if __name__ == "__main__":
    print(json.dumps([actions(a3c.load(name, sample=True)) for name in sys.argv[1:]]))
"""


def test_a_saved_model_acts_the_same_in_a_new_process():
    scope, expected = {"__name__": "play"}, {}
    exec(PLAY, scope)
    for preset in ("fast", "classic"):
        start = new_run({"env": PONG, "preset": preset}).start.checkpoint
        start.weights["actor.weight"] *= 100  # so that the frames decide the actions
        dat.save(start, Path(f"{preset}.dat"))
        expected[f"{preset}.dat"] = scope["actions"](
            Agent(ModelPolicy(start.network(), rng := SeedStream.EVAL_COMMAND.rng(1)), start, rng)
        )
    found = subprocess.check_output([sys.executable, "-c", PLAY, *expected])
    assert json.loads(found) == [*expected.values()] and len(set(expected["fast.dat"])) > 1


def test_classic_trains_atari_and_saves_the_evaluators_statistics():
    result = train(PONG, preset="classic", workers=2, max_steps=100, max_episode_length=20)
    record = records_of(result.run_dir, "train")[-1]
    assert record["updates"] >= 5 and record["grad_norm_encoder"] > 0 and record["lr"] == 1e-4
    assert dat.load(result.best_model).env.frame_stats[2] >= 50
    assert last(result.run_dir).env.frame_stats[2] >= 50
