"""Whole runs on tasks with known answers. With one Hogwild worker, each is the same every time."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import PONG, STEERED, last, records_of, train

import a3c
from a3c.runtime.streams import Stream


def cue_score(model, forget):
    agent = a3c.load(model)
    env, total = agent.make_env(), 0
    for game in range(100):
        observation, over = env.reset(seed=game)[0], False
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
    assert train(max_steps=500 * envs, sample=True, **flags).best_score > 8.5


def test_the_feedforward_core_learns_what_needs_no_memory():
    result = train(core="feedforward", max_steps=10_000, num_steps=8)
    assert result.best_score == 10
    assert last(result.run_dir).model.core.initial_state(1) == ()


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
    model = last(train("toy_envs:Endless-v0", max_steps=20_000, lr=3e-3, **flags).run_dir).model
    zero = torch.zeros(1, 1, dtype=torch.long)
    output = model(torch.full((1, 1, 2), 0.3), zero, zero.bool(), model.core.initial_state(1))
    assert output.values.item() == pytest.approx(value, rel=0.03)


def test_three_lives_of_ten_points_score_thirty():
    result = train("toy_envs:Lives-v0")
    record = records_of(result.run_dir, "train")[-1]
    assert (record["score"], record["episode_length"], result.best_score) == (30, 15, 30)


@pytest.mark.parametrize(("env", "flags"), [(STEERED, {}), ("Pong-v0", {"envs_per_worker": 2})])
def test_one_worker_and_one_seed_give_the_same_weights_twice(env, flags):
    runs = [
        train(env, seed=seed, max_steps=300, max_episode_length=10, **flags) for seed in (1, 1, 2)
    ]
    first, again, other = (last(run.run_dir).model.weights for run in runs)
    assert torch.equal(first, again)
    assert not torch.equal(first, other)


def test_no_two_seeds_or_workers_share_a_stream():
    for seed in (1, 2):
        train(STEERED, seed=seed, workers=3, envs_per_worker=1)
    seeds = [json.loads(path.read_text())[0] for path in Path().glob("seen-*.json")]
    assert len(set(seeds)) == len(seeds) >= 7
    streams = [stream.rng(seed, k, 0) for stream in Stream for seed in (1, 2) for k in range(16)]
    assert len({rng.integers(2**62) for rng in streams}) == len(streams)


REPLAY = """
import sys, numpy as np, torch, a3c
def logits(model, make):
    env = make()
    frames = [env.reset(seed=5)[0]] + [env.step(step % 4)[0] for step in range(19)]
    zeros = torch.zeros(20, 1, dtype=torch.long)
    frames = torch.from_numpy(np.stack(frames))[:, None]
    return model(frames, zeros, zeros.bool(), model.core.initial_state(1)).logits.detach().numpy()
if __name__ == "__main__":
    for name in sys.argv[1:]:
        agent = a3c.load(name + ".dat")
        np.save(name, logits(agent._policy.model, agent.make_env))
"""


def test_a_saved_model_gives_the_same_logits_in_a_new_process():
    from a3c.api.plan import new_run
    from a3c.envs.probe import play_randomly
    from a3c.runs import checkpoint

    scope, expected = {"__name__": "replay"}, {}
    exec(REPLAY, scope)
    for preset in ("fast", "classic"):
        start = new_run({"env": PONG, "preset": preset}, {}).start
        play_randomly(start.task.maker()(), seed=0, steps=50)  # moves classic's statistics
        checkpoint.save(start, Path(f"{preset}.dat"))
        expected[preset] = scope["logits"](start.model, start.task.maker())
    subprocess.run([sys.executable, "-c", REPLAY, *expected], check=True)
    for preset, logits in expected.items():
        np.testing.assert_allclose(np.load(f"{preset}.npy"), logits, atol=1e-7)


def test_classic_trains_atari_and_saves_the_evaluators_statistics():
    result = train(PONG, preset="classic", workers=2, max_steps=100, max_episode_length=20)
    record = records_of(result.run_dir, "train")[-1]
    assert record["updates"] >= 5 and record["grad_norm_encoder"] > 0 and record["lr"] == 1e-4
    assert a3c.load(result.best_model)._task.stats.count >= 100
    assert last(result.run_dir).task.stats.count >= 100
