"""Q-learning, Sarsa, curiosity, the transformer and minibatches, in whole runs."""

import numpy as np
import pytest
import torch
from helpers import fake_link, heads_for, learn, mean_return, records_of, train

import a3c
from a3c.api.doctor import check_run
from a3c.api.plan import new_run, resumed_run
from a3c.learning.objectives.q_learning import q_values
from a3c.learning.policy import ModelPolicy
from a3c.learning.rollout import minibatches
from a3c.modes.worker import Worker
from a3c.runs.folder import RunFolder
from a3c.runtime.shared import Shared


@pytest.mark.parametrize("algorithm", ["n-step-q", "one-step-q", "sarsa"])
def test_the_q_values_of_a_chain(algorithm, monkeypatch):
    """At a constant epsilon of 0.4, where the three methods have different answers."""
    monkeypatch.setattr("a3c.learning.objectives.q_learning._FINAL_EPSILONS", np.array([0.4]))
    flags = {"gamma": 0.9, "reward_scaling": False, "core": "feedforward", "epsilon_steps": 1}
    flags |= {"lr": 2e-3, "lr_schedule": "linear", "target_update": 300, "num_steps": 2}
    flags |= {"envs_per_worker": 64, "warmup_updates": 0}
    model = learn("toy_envs:Chain-v0", algorithm=algorithm, max_steps=20_000, **flags).network()
    found = q_values(heads_for(model, torch.eye(4)[None]))[0]

    moving_on, one_step = [1.0], 1.0  # from the far end backwards
    for _ in range(3):
        played = 0.8 * (one_step if algorithm == "n-step-q" else moving_on[0]) + 0.2 * 0.2
        one_step, on_policy = 0.9 * moving_on[0], 0.9 * played
        # In n-step Q, the first of a rollout's two steps follows the action that was taken.
        values = {
            "one-step-q": one_step,
            "sarsa": on_policy,
            "n-step-q": (one_step + on_policy) / 2,
        }
        moving_on.insert(0, values[algorithm])
    torch.testing.assert_close(found, torch.tensor([[0.2] * 4, moving_on]).T, atol=0.03, rtol=0)


@pytest.mark.parametrize(
    "flags",
    [
        {"algorithm": "sarsa", "epsilon_steps": 1000},
        {
            "curiosity": 1,
            "core": "transformer",
            "memory_length": 3,
            "minibatches": 2,
            "hidden_size": 8,
        },
    ],
    ids=["sarsa", "curious transformer"],
)
def test_it_obeys_masks_and_resumes_in_the_other_mode(flags):
    env = "my_code:Forbidding-v0"
    run = train(env, max_steps=600, max_episode_length=3, **flags).run_dir
    result = a3c.train(env, resume=run, mode="ga3c", max_steps=1500)
    records = [record for record in records_of(run, "train") if record["grad_norm"]]
    assert result.best_score is not None and not records[-1]["env_errors"]
    assert not records_of(run, event="worker_died") and not records_of(run, "warning")
    said = " ".join(check_run(run))
    if "algorithm" in flags:
        assert records[-1]["epsilon"] < 0.45 < records[0]["epsilon"]
        assert "mean Q-value" in said and "epsilon" in said and "entropy" not in said
    else:
        assert records[0]["batch_steps"] == 256 and records[0]["grad_norm_intrinsic_critic"] > 0
        loaded = new_run({"env": env, "load": str(run)}).settings
        assert (loaded.memory_length, loaded.curiosity) == (3, 1)
    for change in ({"algorithm": "n-step-q", "curiosity": 0}, {"core": "feedforward"}):
        with pytest.raises(a3c.InputError, match="cannot change"):
            a3c.train(env, resume=run, **change)


def test_curiosity_opens_a_lock_that_chance_does_not():
    flags = {
        "env_kwargs": {"length": 12},
        "core": "feedforward",
        "max_steps": 40_000,
        "warmup_updates": 10,
    }
    assert mean_return(learn("toy_envs:Lock-v0", curiosity=1, **flags), 2) == 1
    assert mean_return(learn("toy_envs:Lock-v0", **flags), 2) == 0


def test_the_transformer_remembers_a_cue():
    flags = {"core": "transformer", "memory_length": 4, "hidden_size": 32, "num_steps": 10}
    flags |= {"warmup_updates": 10}
    assert mean_return(learn("toy_envs:Cue-v0", max_steps=20_000, **flags)) == 1


def test_minibatches_share_out_whole_environments():
    rollout = {"reward": np.arange(15).reshape(3, 5), "hidden": np.arange(5)[None]}
    parts = list(minibatches(rollout, 2, np.random.default_rng(0)))
    assert sorted(np.concatenate([part["hidden"][0] for part in parts])) == [0, 1, 2, 3, 4]
    assert all((part["reward"] % 5 == part["hidden"]).all() for part in parts)
    with pytest.raises(a3c.InputError, match="more than the 16 in a batch"):
        train(minibatches=17)


def test_each_lost_life_costs_the_penalty_in_training_and_not_in_the_return():
    flags = {"workers": 1, "envs_per_worker": 1, "life_penalty": 100.0, "encoder": "patches"}
    plan = new_run({"env": "BreakoutNoFrameskip-v4", "num_steps": 1, **flags})
    shared = Shared(plan.settings, plan.start.checkpoint)
    worker, rewards = Worker(shared, 0, fake_link(), 1), []
    with worker.started([ModelPolicy(shared.local_model(), worker.rng)], 1):
        while not shared.counters.totals()["episodes"]:
            rewards.append(worker.collect()["reward"].item())
            worker.count_steps()
    lost = rewards.count(-100)
    assert rewards[-1] == -100 and lost >= 3  # of 5: some may go in the random steps at the start
    assert shared.counters.totals()["return"] >= sum(rewards) + 100 * lost >= 0


def test_a_new_life_penalty_drops_a_resumed_runs_statistics_of_returns():
    flags = {"envs_per_worker": 1, "encoder": "patches", "max_episode_length": 20}
    run = train("BreakoutNoFrameskip-v4", life_penalty=1, max_steps=64, **flags).run_dir
    plans = (resumed_run(change, RunFolder(run)) for change in ({}, {"life_penalty": 0.0}))
    assert [bool(plan.start.checkpoint.return_moments) for plan in plans] == [True, False]
