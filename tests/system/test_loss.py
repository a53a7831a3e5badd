import numpy as np
import pytest
import torch
from helpers import collector_for, settings_for
from reference import ClassicNet, classic_loss

from a3c.learning.learner import Learner
from a3c.models.network import Network
from a3c.runs import legacy


def loss_of(learner, rollout):
    """The loss, the metrics, and the arguments that gave them."""
    batch = {name: torch.from_numpy(array) for name, array in learner.batch(rollout, 0).items()}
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
    # A lost life comes too late in the real game, so we write one in, and unroll the policy again.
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
    learner.compute_gradient(rollout, 0)
    _, gradients = legacy.convert({name: p.grad for name, p in net.named_parameters()})
    for name, gradient in model.unflatten(model.gradient).items():
        assert (gradient - gradients[name]).norm() < 1e-3 * gradients[name].norm(), name
