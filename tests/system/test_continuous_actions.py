"""Continuous actions have defaults of their own, which follow the model."""

import json

import numpy as np
import pytest
import torch
from helpers import FIXTURES, heads_for, last, make_env, saved, settings_for, train, untrained

from a3c.api.plan import new_run, settings_with
from a3c.envs.batch import EnvBatch
from a3c.learning.rollout import RolloutSpec, zeros
from a3c.settings.stored import Stored, read_settings

PENDULUM, MOTORS = "Pendulum-v1", "toy_envs:Motors-v0"


def settings_of(run_dir):
    return json.loads((run_dir / "settings.json").read_text())


@pytest.mark.parametrize(
    ("flags", "passes"),
    [
        ({"env": PENDULUM}, 2),
        ({"env": MOTORS, "env_kwargs": {"count": 2}}, 2),
        ({"env": MOTORS}, 4),
        ({"env": MOTORS, "state_independent_std": True}, 4),
        ({"env": MOTORS, "workers": 16}, 2),
        ({"env": MOTORS, "workers": 16, "mode": "ga3c"}, 4),
        ({"env": MOTORS, "preset": "classic"}, 1),
        ({"env": PENDULUM, "passes": 3}, 3),
        ({"env": PENDULUM, "preset": "classic"}, 1),
        ({"env": PENDULUM, "state_independent_std": False}, 1),
        ({"env": "CartPole-v1"}, 1),
        ({"env": "CartPole-v1", "state_independent_std": True}, 1),
    ],
)
def test_the_defaults_follow_the_action_space(flags, passes):
    plan = new_run({"workers": 1, **flags})
    assert plan.settings.passes == passes
    assert plan.start.checkpoint.spec.state_independent_std == (passes > 1)


def test_the_standard_deviation_is_learned_and_is_the_same_in_every_state():
    model = last(train(PENDULUM, max_steps=3000).run_dir).network()
    observations = np.random.default_rng(0).normal(size=(1, 5, 3))
    mean, raw_std = heads_for(model, observations)["actor"][0].T
    assert len(mean.unique()) == 5 and len(raw_std.unique()) == 1
    assert raw_std[0] != untrained(settings_for(PENDULUM)).network().actor.raw_std


@pytest.mark.parametrize(
    ("head", "parts"),
    [("actor", {"encoder", "core", "actor"}), ("critic", {"critic_encoder", "critic"})],
)
def test_the_actor_and_the_critic_train_layers_of_their_own(head, parts):
    model = untrained(settings_for(PENDULUM)).network()
    rollout = RolloutSpec.of(model).new_rollout(4, 2)
    rollout["observation"][:] = np.random.default_rng(0).normal(size=(5, 2, 3))
    model({k: torch.from_numpy(x) for k, x in rollout.items()}).heads[head].sum().backward()
    assert {k.split(".")[0] for k, p in model.named_parameters() if p.grad.any()} == parts


def test_both_encoders_are_saved_with_the_statistics_of_the_observations():
    model = last(train(PENDULUM, max_steps=1000).run_dir).network()
    assert model.encoder.mean.any() and torch.equal(model.critic_encoder.mean, model.encoder.mean)


@pytest.mark.parametrize(("independent", "num_steps"), [(None, 64), (False, 16)])
def test_a_model_keeps_its_defaults_when_it_is_loaded_or_resumed(independent, num_steps):
    first = train(PENDULUM, max_steps=1, state_independent_std=independent)
    assert new_run({"load": str(first.run_dir), "workers": 1}).settings.num_steps == num_steps
    train(PENDULUM, resume=True, workers=2, max_steps=600)
    assert settings_of(first.run_dir)["num_steps"] == num_steps


def test_the_defaults_of_a_large_action_hold_wherever_they_are_derived_again():
    def recipe(values):
        return [values[name] for name in ("envs_per_worker", "tau", "actor_lr_scale")]

    first, large = train(MOTORS, max_steps=1), [16, 0.97, 0.2]
    assert recipe(settings_of(first.run_dir)) == large
    plan = new_run({"load": str(first.run_dir), "workers": 1})
    assert recipe(plan.settings.values) == large
    assert recipe(settings_with(plan.settings, plan.start, {"workers": 2}).values) == large
    stored = read_settings(first.run_dir / "settings.json")
    assert recipe(new_run({"workers": 2}, stored).settings.values) == large
    assert recipe(new_run({"env": PENDULUM}, stored).settings.values) == [8, 0.95, 1]
    train(MOTORS, resume=True, workers=2, max_steps=1100)
    assert recipe(settings_of(first.run_dir)) == large


def test_a_sweep_knows_its_own_runs(cli):
    command = ["sweep", "--name", "a", "--env", PENDULUM, "--seeds", 1, "--max-steps", 1]
    assert cli(*command, "--workers", 1)[0] == 0
    status, out, _ = cli(*command, "--workers", 1)
    assert status == 0 and "1 of 1 runs are finished" in out


def test_episodes_of_one_length_are_staggered_and_only_whole_ones_are_reported():
    spec = RolloutSpec.of(untrained(settings_for(PENDULUM)).network())
    batch = EnvBatch([make_env(PENDULUM) for _ in range(4)], np.random.default_rng(0))
    batch.stagger(200)
    out, ends = zeros(spec.inputs | spec.outcomes, 4), []
    for step in range(1, 401):
        batch.step(np.zeros((4, 1), np.float32), out)
        ends += [step] * int(out["truncated"].sum())
    assert ends == list(range(50, 401, 50))
    assert [episode[2] for episode in batch.take_finished()] == [200] * 5


def test_settings_of_a_discrete_run_do_not_choose_for_continuous_actions():
    saved("CartPole-v1")
    loaded = new_run({"load": "model.dat", "workers": 1}).settings
    for stored in (
        Stored(loaded.values, loaded.derived),
        read_settings(FIXTURES[0] / "settings.json"),
    ):
        assert new_run({"env": PENDULUM, "load": False}, stored).settings.entropy_coef == 0


def test_only_muon_gets_the_higher_learning_rate():
    assert new_run({"env": PENDULUM, "workers": 1, "optimizer": "RMSprop"}).settings.lr == 8e-4
