"""Outside Atari, observations are standardised by statistics that follow training."""

import numpy as np
import pytest
import torch
from helpers import collector_for, learn, mean_return, settings_for, untrained

from a3c.learning.learner import Learner
from a3c.runtime.shared import Shared

QUICK = {"gamma": 0, "num_steps": 8, "lr": 3e-3, "hidden_size": 16}


@pytest.mark.parametrize(("shape", "high"), [((4, 4, 4), "inf"), ((6, 5), 1e6)])
def test_a_table_that_is_shaped_like_an_image_is_learned(shape, high):
    kwargs = {"shape": shape, "high": high}
    learned = learn("awkward_envs:Ledger-v0", env_kwargs=kwargs, max_steps=6000, **QUICK)
    assert mean_return(learned) > 9.5


def test_learning_sees_what_acting_saw_while_the_statistics_move():
    settings = settings_for(workers=2, num_steps=3)
    start = untrained(settings)
    start.weights["actor.weight"] *= 300
    shared, rng = Shared(settings, start), np.random.default_rng(0)
    collector = collector_for(settings, model := shared.local_model(), 0, shared.standardiser(0))
    other_worker, scales = shared.standardiser(1), set()
    for _ in range(4):
        rollout = collector.collect()
        other_worker.update(rng.normal(3, 3, (50, 2)).astype(np.float32))
        assert abs(Learner(model, settings).compute_gradient(rollout, 0)["kl"]) < 1e-6
        scales.add(
            shared.snapshot(shared.local_model(), start.env).network().encoder.scale[0].item()
        )
    assert len(scales) == 4


def test_pooled_moments_are_those_of_all_the_data_and_a_spike_does_not_hide_a_feature():
    settings, rng = settings_for(workers=2), np.random.default_rng(0)
    shared = Shared(settings, start := untrained(settings))
    data = rng.normal([1e4, 0], [1, 1e-5], (20, 500, 2)).astype(np.float32)
    workers = [shared.standardiser(0), shared.standardiser(1)]

    def add(worker, observations):
        worker.apply(standardised := observations.copy())
        worker.update(standardised)
        return shared.snapshot(start.network(), start.env).network().encoder

    for turn, observations in enumerate(data):
        encoder = add(workers[turn % 2], observations)
    flat = torch.from_numpy(data).flatten(0, 1).double()
    torch.testing.assert_close(encoder.mean.double(), flat.mean(0), rtol=1e-6, atol=1e-9)
    torch.testing.assert_close(encoder.scale.double(), 1 / flat.std(0), rtol=1e-3, atol=0)
    assert add(workers[0], np.float32([[1e4, 1e9]])).scale[1] > 0.9e5
