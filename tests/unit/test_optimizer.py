from dataclasses import replace

import pytest
import torch
from helpers import collector_for, fake_link, settings_for, untrained
from torch import nn

from a3c.learning.muon import orthogonalise
from a3c.learning.schedules import learning_rate
from a3c.modes.updater import Updater
from a3c.runtime.shared import Shared
from a3c.runtime.torchrun import DistInfo


def push(updater, model, gradient):
    """Through autograd, so that a parameter that has lost its tie to `gradient` shows."""
    model.gradient.zero_()
    pieces = model.unflatten(gradient)
    sum((p * pieces[name]).sum() for name, p in model.named_parameters()).backward()
    updater.step()


def test_the_shared_optimizer_sees_each_gradient_in_turn():
    settings = settings_for(preset="classic", hidden_size=4)
    shared = Shared(settings, untrained(settings))
    model = shared.local_model()
    updater, seen = Updater(shared, 0, model, fake_link()), []
    for value in (1, -5, 7):
        before = shared.moments["mean"].clone()
        push(updater, model, torch.full_like(model.weights, value))
        seen.append((shared.moments["mean"] - 0.9 * before) / 0.1)
    expected = torch.tensor([[1.0], [-5.0], [7.0]]).expand(3, len(model.weights))
    torch.testing.assert_close(torch.stack(seen), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("shape", [(300, 20), (20, 300), (16, 16)])
@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_orthogonalising_keeps_directions_and_evens_out_their_lengths(shape, scale):
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    matrix = left * torch.logspace(0, -2, min(shape)) * scale @ right
    found = left.T @ orthogonalise(matrix) @ right.T
    assert 0.65 < found.diag().min() <= found.diag().max() < 1.25
    torch.testing.assert_close(found, found.diag().diag(), atol=0.01, rtol=0)
    assert not orthogonalise(0 * matrix).any()


def test_the_step_is_muon_for_hidden_matrices_and_adam_for_the_rest():
    settings = settings_for(orthogonal_steps=True, lr=0.1, lr_schedule="constant")
    shared = Shared(settings, untrained(settings))
    shared.counters.carry_over(
        steps=0, updates=10**6, episodes=0
    )  # past warm-up and bias correction
    model = shared.local_model()
    updater, before = (
        Updater(shared, 0, model, fake_link()),
        model.unflatten(shared.weights.clone()),
    )
    expected = {name: nn.Parameter(value.clone()) for name, value in before.items()}
    hidden = [n for n in expected if n.startswith(("encoder", "core")) and n.endswith("weight")]
    # torch's Muon aims at an RMS of 0.2 times its rate, and works in bfloat16.
    options = {"momentum": 0.9, "weight_decay": 0, "adjust_lr_fn": "match_rms_adamw"}
    muon = torch.optim.Muon([expected[name] for name in hidden], 0.25, **options)
    plain = Shared(replace(settings, orthogonal_steps=False), untrained(settings))
    plain.counters.carry_over(steps=0, updates=10**6, episodes=0)
    adam = Updater(plain, 0, model, fake_link())
    torch.manual_seed(0)
    for _ in range(3):
        push(updater, model, torch.randn(len(model.weights)))
        adam.step()
        for name, parameter in model.named_parameters():
            expected[name].grad = parameter.grad.clone()
        muon.step()
    for name, found in model.unflatten(shared.weights).items():
        if name in hidden:
            assert (found - expected[name]).norm() < 0.05 * (found - before[name]).norm()
        else:
            torch.testing.assert_close(found, model.unflatten(plain.weights)[name])


@pytest.mark.parametrize(("muon", "scale"), [(True, 0.2), (False, 1)])
def test_under_muon_the_actors_weights_have_a_learning_rate_of_their_own(muon, scale):
    # Adam's first step moves each weight by the learning rate.
    flags = {"orthogonal_steps": muon, "warmup_updates": 0, "state_independent_std": True}
    settings = settings_for("Pendulum-v1", actor_lr_scale=0.2, **flags)
    shared = Shared(settings, untrained(settings))
    model = shared.local_model()
    push(Updater(shared, 0, model, fake_link()), model, torch.ones_like(model.weights))
    moved = model.unflatten((model.weights - shared.weights) / settings.lr)
    for name, expected in {"actor.weight": scale, "actor.raw_std": 1, "critic.weight": 1}.items():
        assert moved[name].mean().item() == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(("machines", "beta1"), [(1, 0.5), (3, 0.125)])
def test_more_machines_have_less_momentum_and_the_same_learning_rate(monkeypatch, machines, beta1):
    settings = settings_for(adam_beta1=0.5, warmup_updates=0)
    monkeypatch.setattr("a3c.runtime.torchrun.dist_info", lambda: DistInfo(machines=machines))
    shared = Shared(settings, untrained(settings))
    model = shared.local_model()
    push(Updater(shared, 0, model, fake_link()), model, torch.ones_like(model.weights))
    assert shared.moments["mean"].unique().tolist() == [1 - beta1]
    assert shared.learning_rate() == settings.lr


@pytest.mark.parametrize(
    ("schedule", "steps", "updates", "factor"),
    [
        ("decay", 0, 0, 0.01),
        ("decay", 1_200_000, 1000, 0.5),
        ("decay", 159_600_000, 10**5, 0.05),
        ("constant", 10**8, 10**5, 1),
        ("linear", 1_500_000, 1000, 0.25),
        ("linear", 3_000_000, 1000, 0),
        ("cosine", 500_000, 1000, 0.853553),
    ],
)
def test_schedules(schedule, steps, updates, factor):
    settings = settings_for(lr=1, lr_schedule=schedule, max_steps="2M")
    assert learning_rate(settings, steps, updates) == pytest.approx(factor, abs=1e-6)


@pytest.mark.parametrize(
    ("schedule", "steps", "weight"),
    [
        ("decay", 0, 0.04),
        ("decay", 1_200_000, 0.02),
        ("decay", 10**9, 0.01),
        ("constant", 10**9, 0.04),
    ],
)
def test_an_update_uses_the_entropy_weight_for_the_runs_steps(schedule, steps, weight):
    def gradient(steps, **flags):
        settings = settings_for(max_grad_norm=0, **flags)
        shared = Shared(settings, untrained(settings))
        shared.counters.carry_over(steps=steps, updates=0, episodes=0)
        model = shared.local_model()
        model.actor.bias.data[0] = 1  # a uniform policy's entropy has no gradient
        rollout = collector_for(settings, model).collect()
        assert Updater(shared, 0, model, fake_link()).compute_gradient(rollout)
        return model.actor.bias.grad

    found = gradient(steps, entropy_coef=0.04, entropy_schedule=schedule)
    torch.testing.assert_close(found, gradient(0, entropy_coef=weight))
    assert not torch.allclose(found, gradient(0, entropy_coef=weight + 0.01))


@pytest.mark.parametrize("share", [0, 0.1])
def test_the_evaluated_weights_are_an_average_of_the_stated_age_and_the_resumed_ones_are_not(share):
    # With a constant gradient, Adam moves each weight by the learning rate at every update.
    settings = settings_for(preset="classic", hidden_size=4, adam_eps=1e-12, weight_averaging=share)
    shared = Shared(settings, start := untrained(settings))
    model = shared.local_model()
    updater = Updater(shared, 0, model, fake_link())
    for _ in range(200):
        push(updater, model, torch.ones_like(model.weights))
    evaluated, resumed = (
        -snapshot(model, start.env).weights["critic.bias"].item() / settings.lr
        for snapshot in (shared.snapshot, shared.full_snapshot)
    )
    assert resumed == pytest.approx(200, abs=0.1)
    assert resumed - evaluated == pytest.approx(200 * share, rel=0.1, abs=0.1)


@pytest.mark.parametrize("muon", [False, True])
def test_the_predictor_of_curiosity_takes_a_tenth_of_adams_step(muon):
    settings = settings_for(curiosity=1, orthogonal_steps=muon, lr=0.1, warmup_updates=0)
    shared = Shared(settings, untrained(settings))
    model, before = shared.local_model(), shared.weights.clone()
    push(Updater(shared, 0, model, fake_link()), model, torch.ones_like(before))
    steps = model.unflatten(before - shared.weights)
    expected = {name: 0.01 for name in steps if name.startswith("novelty")} | {"critic.bias": 0.1}
    assert len(expected) == 7
    for name, size in expected.items():
        torch.testing.assert_close(steps[name], torch.full_like(steps[name], size))
