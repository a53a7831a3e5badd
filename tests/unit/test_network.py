import numpy as np
import pytest
import torch
from helpers import PONG, heads_for, settings_for, untrained
from reference import patch_features

from a3c.learning.policy import ModelPolicy
from a3c.learning.rollout import zeros
from a3c.models.layers import Linear


@pytest.mark.parametrize(("preset", "encoder"), [("fast", "patches"), ("classic", "classic")])
def test_a_pixel_in_any_corner_changes_the_output(preset, encoder):
    model = untrained(settings_for(PONG, preset=preset, encoder=encoder)).network()
    if preset == "fast":
        model.encoder.from_positions.weight.data.zero_()  # the grid must see it by itself
    shape = model.spec.observations.shape
    frames = torch.randint(0, 3, (1, 1, *shape), dtype=torch.uint8).repeat(1, 5, 1, 1, 1)
    for index, (row, column) in enumerate([(0, 0), (0, 79), (79, 0), (79, 79)], 1):
        frames[0, index, -1, row, column] = 255
    logits = heads_for(model, frames)["actor"][0]
    assert ((logits[1:] - logits[0]).abs().amax(1) > 1e-6).all()


@pytest.mark.parametrize(("bfloat16", "error"), [(False, 1e-3), (True, 0.15)])
def test_the_patch_encoder_equals_plain_convolutions(monkeypatch, bfloat16, error):
    monkeypatch.setattr("a3c.models.encoders.patches.FAST_BFLOAT16", bfloat16)
    model = untrained(settings_for(PONG, encoder="patches")).network()
    # Rounding flips a few ReLUs and maxima, which averages out only over a batch of some size.
    random = torch.Generator().manual_seed(0)
    frames = torch.randint(0, 256, (96, 2, 80, 80), dtype=torch.uint8, generator=random)
    actions = torch.arange(96) % 6
    model.encoder.calibrate(frames)
    expected = patch_features(model.encoder, frames.float(), actions)
    found, weights = (
        model.encoder(frames, actions),
        [
            weight
            for name, weight in model.encoder.named_parameters()
            if not name.startswith(("from_", "mix"))
        ],
    )  # the dense layers have centred gradients
    with torch.no_grad():
        acting = model.encoder(frames, actions)
    torch.testing.assert_close(acting, expected, atol=1e-4, rtol=1e-4)
    assert (found - expected).norm() < error / 10 * expected.norm()
    gradients = [torch.autograd.grad(each.square().sum(), weights) for each in (found, expected)]
    for ours, plain in zip(*gradients, strict=True):
        assert (ours - plain).norm() < error * plain.norm()
    assert round(len(model.weights), -3) == 227_000


def test_centring_changes_the_weight_gradient_and_nothing_else():
    torch.manual_seed(0)
    layer, x, g = (
        Linear(5, 3, centring=0.9),
        torch.rand(7, 5, requires_grad=True),
        torch.randn(7, 3),
    )
    torch.nn.init.normal_(layer.weight)
    y = layer(x)
    y.backward(g)
    torch.testing.assert_close(y, x @ layer.weight)
    torch.testing.assert_close(layer.weight.grad, (x - 0.9 * x.mean(0)).t() @ g)
    torch.testing.assert_close(x.grad, g @ layer.weight.t())


def test_classic_starts_as_rl_a3c_pytorch_does():
    model = untrained(settings_for(PONG, preset="classic")).network()
    torch.testing.assert_close(model.actor.weight.norm(dim=0), torch.full((6,), 0.01))
    torch.testing.assert_close(model.critic.weight.norm(), torch.tensor(1.0))
    recurrent = model.core.from_hidden.weight
    torch.testing.assert_close(recurrent @ recurrent.t(), torch.eye(512), atol=1e-4, rtol=0)
    biases = {name: p.sum().item() for name, p in model.named_parameters() if "bias" in name}
    assert {name: total for name, total in biases.items() if total} == {"core.from_input.bias": 512}
    assert model.core.from_input.bias[512:1024].all()


def test_actions_are_sampled_from_the_policy_or_greedy():
    model = untrained(settings_for()).network()
    model.actor.weight.data.zero_()
    model.actor.bias.data[:] = torch.tensor([0.2, 0.8]).log()
    policy = ModelPolicy(model, np.random.default_rng(0))
    answer = policy.act(inputs := zeros(policy.spec.inputs | policy.spec.state, 4000))
    actions, log_probs = answer["action"], answer["log_prob"]
    assert actions.mean() == pytest.approx(0.8, abs=0.02)
    np.testing.assert_allclose(np.exp(log_probs), np.where(actions, 0.8, 0.2), rtol=1e-5)
    assert ModelPolicy(model, None).act(inputs)["action"].all()
