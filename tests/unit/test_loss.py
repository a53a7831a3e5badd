import numpy as np
import pytest
import torch
from helpers import collector_for, settings_for, untrained

from a3c.learning.learner import Learner
from a3c.learning.objectives.actor_critic import targets


def loss_of(learner, rollout):
    """The loss, the metrics, and the arguments that gave them."""
    batch = {name: torch.from_numpy(array) for name, array in learner.batch(rollout, 0).items()}
    arguments = (batch, *learner.unroll(batch), learner.settings)
    return *learner.objective.loss(*arguments), arguments


def played(**flags):
    settings = settings_for(**flags)
    model = untrained(settings).network()
    return Learner(model, settings), collector_for(settings, model).collect()


def test_the_policy_gradient_is_that_of_the_clipped_objective():
    learner, rollout = played(entropy_coef=0, value_coef=0)
    model = learner.model
    rollout["log_prob"] += np.random.default_rng(0).normal(0, 0.3, rollout["log_prob"].shape)
    loss, metrics, (batch, heads, next_heads, settings) = loss_of(learner, rollout)
    found = torch.autograd.grad(loss, model.actor.weight, retain_graph=True)

    advantage, _, _ = targets(batch, heads["critic"][..., 0], next_heads["critic"], settings)
    policy = torch.distributions.Categorical(logits=heads["actor"])
    ratio = (
        policy.log_prob(torch.tensor(rollout["action"])) - torch.tensor(rollout["log_prob"])
    ).exp()
    objective = torch.minimum(ratio * advantage, ratio.clamp(0.8, 1.2) * advantage).mean()
    torch.testing.assert_close(found, torch.autograd.grad(-objective, model.actor.weight))
    assert 0.1 < metrics["clip_fraction"] < 0.5


def test_the_actor_and_the_critic_each_have_a_lambda():
    settings = settings_for(tau=0.5, critic_tau=0.9, gamma=1, normalise_advantages=False)
    batch = {"reward": torch.tensor([[0.0], [0.0], [1.0]]), "advantage_square": torch.tensor(1.0)}
    batch |= {"terminated": torch.zeros(3, 1).bool(), "episode_start": torch.zeros(4, 1).bool()}
    advantages, returns, _ = targets(batch, torch.zeros(3, 1), torch.zeros(3, 1, 1), settings)
    assert advantages[:, 0].tolist() == [0.25, 0.5, 1]
    assert returns[:, 0].tolist() == pytest.approx([0.81, 0.9, 1])


@pytest.mark.parametrize("core", ["lstm", "feedforward"])
def test_unrolling_repeats_what_acting_computed(core):
    settings = settings_for(core=core, num_steps=7)
    model = untrained(settings).network()
    model.actor.weight.data *= 300
    collector = collector_for(settings, model)
    for _ in range(3):
        rollout = collector.collect()
        assert abs(Learner(model, settings).compute_gradient(rollout, 0)["kl"]) < 1e-6


@pytest.mark.parametrize(("kind", "expected"), [("mse", 50), ("huber", 9.5)])
def test_value_losses(kind, expected):
    learner, rollout = played(gamma=0, value_loss=kind, value_coef=2)
    metrics = learner.compute_gradient(rollout | {"reward": np.full_like(rollout["reward"], 10)}, 0)
    assert metrics["value_loss"] == pytest.approx(expected, rel=0.02)
    assert metrics["grad_norm"] > 1
    assert learner.model.gradient.norm() == pytest.approx(1, rel=1e-3)


def test_autograd_grad_gives_the_lstms_recurrent_gradient():
    learner, rollout = played(num_steps=4, max_grad_norm=0, hidden_size=8)
    weight = learner.model.core.from_hidden.weight
    (found,) = torch.autograd.grad(loss_of(learner, rollout)[0], weight)
    assert not learner.model.gradient.any()
    learner.compute_gradient(rollout, 0)
    assert found.any() and torch.equal(found, weight.grad)
