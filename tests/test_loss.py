import numpy as np
import pytest
import torch
from helpers import actor_for, settings_for, untrained
from reference import ClassicNet, classic_loss

from a3c.learning.learner import Batch, Learner
from a3c.learning.network import ActorCritic
from a3c.runs import legacy


def batch_of(learner, rollout):
    return Batch.of(*map(torch.from_numpy, learner.arrays(rollout, rollout.rewards.clip(-1, 1))))


def replayed(model, batch):
    return model(batch.observations, batch.previous_actions, batch.starts, batch.state)


@pytest.mark.parametrize(
    "flags", [{}, {"tau": 0.92, "gamma": 0.9, "value_coef": 0.2, "entropy_coef": 0.3}]
)
def test_classic_loss_and_gradient_equal_the_step_by_step_reference(flags):
    settings = settings_for("MsPacman-v0", preset="classic", max_episode_length=30, **flags)
    torch.manual_seed(0)
    net = ClassicNet(actions=9)
    architecture, weights = legacy.convert(net.state_dict())
    model = ActorCritic(architecture)
    model.load_state_dict(weights)
    actor = actor_for(settings, model)
    actor.collect()  # so that the second rollout starts from a state, and holds the time limit
    rollout = actor.collect()
    assert rollout.truncated[9, 0] and rollout.state[0].any()
    rollout.rewards[[3, 9, 12, 19], 0] = 10, 0.5, -200, 1
    # A lost life comes too late in the real game, so we write one in and replay for the policy.
    rollout.terminated[14] = rollout.starts[15] = True
    learner, rewards = Learner(model, settings), rollout.rewards.clip(-1, 1)
    log_policy = replayed(model, batch_of(learner, rollout)).logits.log_softmax(2).detach().numpy()
    rollout.log_probs[15:, 0] = log_policy[np.arange(15, 20), 0, rollout.actions[15:, 0]]

    expected = classic_loss(
        net, rollout, settings.gamma, settings.tau, settings.entropy_coef, settings.value_coef
    )
    expected.backward()
    assert learner.loss(batch_of(learner, rollout))[0].item() == pytest.approx(
        expected.item(), rel=1e-5
    )
    learner.compute_gradient(rollout, rewards)
    _, gradients = legacy.convert({name: p.grad for name, p in net.named_parameters()})
    for name, gradient in model.unflatten(model.gradient).items():
        assert (gradient - gradients[name]).norm() < 1e-3 * gradients[name].norm(), name


def played(**flags):
    settings = settings_for(**flags)
    model = untrained(settings).model
    return Learner(model, settings), actor_for(settings, model).collect()


def test_the_policy_gradient_is_that_of_the_clipped_objective():
    learner, rollout = played(entropy_coef=0, value_coef=0)
    model = learner.model
    rollout.log_probs += np.random.default_rng(0).normal(0, 0.3, rollout.log_probs.shape)
    loss, metrics = learner.loss(batch := batch_of(learner, rollout))
    found = torch.autograd.grad(loss, model.actor.weight)

    replay = replayed(model, batch)
    advantage, _, _ = learner.targets(batch, replay)
    policy = torch.distributions.Categorical(logits=replay.logits[:-1])
    ratio = (policy.log_prob(torch.tensor(rollout.actions)) - torch.tensor(rollout.log_probs)).exp()
    objective = torch.minimum(ratio * advantage, ratio.clamp(0.8, 1.2) * advantage).mean()
    torch.testing.assert_close(found, torch.autograd.grad(-objective, model.actor.weight))
    assert 0.1 < metrics["clip_fraction"] < 0.5


@pytest.mark.parametrize("core", ["lstm", "feedforward"])
def test_the_replay_repeats_what_acting_computed(core):
    settings = settings_for(core=core, num_steps=7)
    model = untrained(settings).model
    model.actor.weight.data *= 300
    actor = actor_for(settings, model)
    for _ in range(3):
        rollout = actor.collect()
        assert abs(Learner(model, settings).compute_gradient(rollout, rollout.rewards)["kl"]) < 1e-6


@pytest.mark.parametrize(("kind", "expected"), [("mse", 50), ("huber", 9.5)])
def test_value_losses(kind, expected):
    learner, rollout = played(gamma=0, value_loss=kind, value_coef=2)
    metrics = learner.compute_gradient(rollout, np.full_like(rollout.rewards, 10))
    assert metrics["value_loss"] == pytest.approx(expected, rel=0.02)
    assert metrics["grad_norm"] > 1
    assert learner.model.gradient.norm() == pytest.approx(1, rel=1e-3)
