"""A forbidden action is never taken. The environment here ends the process if one is."""

import numpy as np
import pytest
from helpers import collector_for, learn, mean_return, settings_for

import a3c
from a3c.learning.learner import Learner

ENV = "my_code:Forbidding-v0"


def test_learning_uses_the_distribution_that_acted():
    settings = settings_for(ENV, max_episode_length=3)
    model = learn(ENV, max_steps=1).network()
    metrics = Learner(model, settings).compute_gradient(collector_for(settings, model).collect(), 0)
    assert abs(metrics["kl"]) < 1e-6 and metrics["entropy"] == pytest.approx(np.log(2), abs=0.01)


def test_taxi_has_masks_with_no_flag():
    assert learn("Taxi-v4", max_steps=1, num_steps=1).spec.actions.masked


@pytest.mark.parametrize(
    ("mask", "told"),
    [([1, 1], "must be 4 values"), ([0, 1, 2, 3], "1 .allowed"), ([0] * 4, "no action")],
)
def test_a_mask_that_makes_no_sense_is_refused(mask, told):
    with pytest.raises(a3c.InputError, match=told):
        learn(ENV, env_kwargs={"mask": mask})


def test_a_model_that_was_trained_without_masks_ignores_that_key():
    model = learn(ENV, max_steps=1, env_kwargs={"by": "neither"}, wrapper="my_code:Lenient")
    assert mean_return(model, episodes=2, env_kwargs={"mask": [0, -1e9]}) >= 0
