import pytest
import torch
from helpers import PONG, collector_for, fake_link, settings_for, untrained

from a3c.learning.frame_sampling import sample
from a3c.learning.learner import Learner
from a3c.models.layers import Linear, weighted_centring
from a3c.modes.updater import Updater
from a3c.runtime.shared import Shared
from a3c.runtime.torchrun import DistInfo


def test_the_weighted_sample_is_unbiased_and_always_has_the_largest():
    torch.manual_seed(0)
    sizes, totals = torch.tensor([50, 0, 1, 2, 40, 1, 3, 1.0]), torch.zeros(8)
    for _ in range(2000):
        chosen, weights = sample(sizes, 4)
        assert {0, 4} <= set(chosen.tolist()) and 1 not in chosen
        totals.index_add_(0, chosen, weights)
    torch.testing.assert_close(totals / 2000, (sizes > 0).float(), atol=0.12, rtol=0)
    assert sample(torch.zeros(8), 4)[1].isfinite().all()


def test_on_average_the_gradient_is_that_of_all_frames(monkeypatch):
    monkeypatch.setattr("a3c.models.encoders.patches.FAST_BFLOAT16", False)
    flags = {"envs_per_worker": 2, "num_steps": 6, "max_episode_length": 5, "max_grad_norm": 0}
    settings = settings_for(PONG, **flags)
    model = untrained(settings).network()
    rollout = collector_for(settings, model).collect()
    rollout["reward"][:] = torch.randn(6, 2, generator=torch.manual_seed(0))

    def gradient(share):
        Learner(model, settings_for(PONG, frame_share=share, **flags)).compute_gradient(rollout, 0)
        return model.gradient.clone()

    exact, draws = gradient(1), torch.stack([gradient(0.5) for _ in range(60)])
    for name, expected in model.unflatten(exact).items():
        error = (model.unflatten(draws.mean(0))[name] - expected).norm()
        assert error <= (0.25 if name.startswith("encoder") else 1e-3) * expected.norm(), name
    assert not draws[0].equal(draws[1])


def test_all_frames_are_used_on_a_gpu_and_where_the_features_would_be_out_of_date(monkeypatch):
    assert settings_for(PONG).frame_share == 0.5
    monkeypatch.setattr("a3c.runtime.machine.gpu_count", lambda: 1)
    for flags in [
        {"passes": 2},
        {"minibatches": 2},
        {"gpu_ids": [0]},
        {"workers": 3},
        {"mode": "ga3c"},
    ]:
        assert settings_for(PONG, **flags).frame_share == 1


@pytest.mark.parametrize(("machines", "samples"), [(1, True), (2, False)])
def test_several_machines_use_all_frames_even_in_a_run_begun_on_one(monkeypatch, machines, samples):
    settings = settings_for(PONG, envs_per_worker=2, num_steps=6)
    monkeypatch.setattr("a3c.runtime.torchrun.dist_info", lambda: DistInfo(machines=machines))
    shared = Shared(settings, untrained(settings))
    model = shared.local_model()
    updater = Updater(shared, 0, model, fake_link())
    rollout = collector_for(settings, model).collect()
    gradients = []
    for seed in (0, 1):
        torch.manual_seed(seed)
        assert updater.compute_gradient(rollout)
        gradients.append(model.gradient.clone())
    assert torch.equal(*gradients) != samples


def test_a_weighted_sample_is_centred_on_the_mean_of_the_batch_that_it_stands_for():
    torch.manual_seed(0)
    layer, rows, counts = Linear(4, 3, centring=0.9), torch.rand(3, 4), torch.tensor([5, 1, 2])
    torch.nn.init.normal_(layer.weight)
    with weighted_centring(layer, counts.float()):
        sampled = (layer(rows).square() * counts[:, None]).sum()
    whole = layer(rows.repeat_interleave(counts, 0)).square().sum()
    torch.testing.assert_close(*(torch.autograd.grad(x, layer.weight) for x in (sampled, whole)))
