import numpy as np
import pytest
import torch
from helpers import collector_for, settings_for, untrained
from reference import ClassicNet, classic_loss

from a3c.learning.learner import Learner
from a3c.learning.objectives.actor_critic import targets
from a3c.models.network import Network
from a3c.runs import legacy


def loss_of(learner, rollout):
    """The loss, the metrics, and the arguments that gave them."""
    batch = {name: torch.from_numpy(array) for name, array in learner.batch(rollout).items()}
    arguments = (batch, *learner.unroll(batch), learner.settings)
    return *learner.objective.loss(*arguments), arguments


@pytest.mark.parametrize(
    "flags", [{}, {"tau": 0.92, "gamma": 0.9, "value_coef": 0.2, "entropy_coef": 0.3}]
)
def test_classic_loss_and_gradient_equal_the_step_by_step_reference(flags):
    settings = settings_for("MsPacman-v0", preset="classic", max_episode_length=30, **flags)
    torch.manual_seed(0)
    net = ClassicNet(actions=9)
    architecture, weights = legacy.convert(net.state_dict())
    model = Network(architecture)
    model.load_state_dict(weights)
    collector = collector_for(settings, model)
    collector.collect()  # so that the second rollout starts from a state, and holds the time limit
    rollout = collector.collect()
    assert rollout["truncated"][9, 0] and rollout["hidden"].any()
    rollout["reward"][[3, 9, 12, 19], 0] = 10, 0.5, -200, 1
    # A lost life comes too late in the real game, so we write one in and unroll again for the policy.
    rollout["terminated"][14] = rollout["episode_start"][15] = True
    learner = Learner(model, settings)
    log_policy = loss_of(learner, rollout)[2][1]["actor"].log_softmax(2).detach().numpy()
    rollout["log_prob"][15:, 0] = log_policy[np.arange(15, 20), 0, rollout["action"][15:, 0]]

    expected = classic_loss(
        net, rollout, settings.gamma, settings.tau, settings.entropy_coef, settings.value_coef
    )
    expected.backward()
    rollout["reward"] = rollout["reward"].clip(-1, 1)
    assert loss_of(learner, rollout)[0].item() == pytest.approx(expected.item(), rel=1e-5)
    learner.compute_gradient(rollout)
    _, gradients = legacy.convert({name: p.grad for name, p in net.named_parameters()})
    for name, gradient in model.unflatten(model.gradient).items():
        assert (gradient - gradients[name]).norm() < 1e-3 * gradients[name].norm(), name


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


@pytest.mark.parametrize("core", ["lstm", "feedforward"])
def test_unrolling_repeats_what_acting_computed(core):
    settings = settings_for(core=core, num_steps=7)
    model = untrained(settings).network()
    model.actor.weight.data *= 300
    collector = collector_for(settings, model)
    for _ in range(3):
        rollout = collector.collect()
        assert abs(Learner(model, settings).compute_gradient(rollout)["kl"]) < 1e-6


@pytest.mark.parametrize(("kind", "expected"), [("mse", 50), ("huber", 9.5)])
def test_value_losses(kind, expected):
    learner, rollout = played(gamma=0, value_loss=kind, value_coef=2)
    metrics = learner.compute_gradient(rollout | {"reward": np.full_like(rollout["reward"], 10)})
    assert metrics["value_loss"] == pytest.approx(expected, rel=0.02)
    assert metrics["grad_norm"] > 1
    assert learner.model.gradient.norm() == pytest.approx(1, rel=1e-3)


def test_autograd_grad_gives_the_lstms_recurrent_gradient():
    learner, rollout = played(num_steps=4, max_grad_norm=0, hidden_size=8)
    weight = learner.model.core.from_hidden.weight
    (found,) = torch.autograd.grad(loss_of(learner, rollout)[0], weight)
    assert not learner.model.gradient.any()
    learner.compute_gradient(rollout)
    assert found.any() and torch.equal(found, weight.grad)
