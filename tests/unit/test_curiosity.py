"""The intrinsic reward: where it comes from, and how it reaches the actor."""

import pytest
import torch
from helpers import MATCH, collector_for, saved, settings_for, untrained

import a3c
from a3c.api.plan import new_run
from a3c.envs.actions import ActionSpec
from a3c.learning.learner import Learner
from a3c.learning.objectives.actor_critic import targets
from a3c.learning.objectives.curiosity import CuriousActorCritic


def actor_gradient(curiosity, *, terminated=False, truncated=False, **flags):
    """Of the logit of the first of two actions, where only the second reaches anything new."""
    ends = torch.tensor([[True], [False]])
    batch = {
        "reward": torch.zeros(2, 1),
        "action": torch.zeros(2, 1, dtype=torch.long),
        "log_prob": torch.full((2, 1), 0.5).log(),
        "terminated": ends & terminated,
        "truncated": ends & truncated,
        "episode_start": torch.tensor([[True], [terminated or truncated], [False]]),
        "entropy_weight": torch.tensor(0.0),
        "advantage_square": torch.tensor(torch.nan),
        "mean_prediction_error": torch.tensor(1.0),
    }
    values = {name: torch.zeros(2, 1, 1) for name in ("critic", "intrinsic_critic")}
    logits = torch.zeros(2, 1, 2, requires_grad=True)
    heads = values | {"actor": logits, "prediction_error": torch.tensor([[1.0], [9.0]])}
    settings = settings_for(curiosity=curiosity, normalise_advantages=False, **flags)
    CuriousActorCritic(ActionSpec.discrete(2)).loss(batch, heads, values, settings)[0].backward()
    return logits.grad[0, 0, 0].item()


def test_the_weight_scales_the_intrinsic_advantage():
    assert actor_gradient(0) == 0 > actor_gradient(1)
    assert actor_gradient(3) == pytest.approx(3 * actor_gradient(1))


def test_the_intrinsic_advantage_follows_tau():
    assert actor_gradient(1, tau=0) == actor_gradient(1, truncated=True) > actor_gradient(1, tau=1)


def test_the_intrinsic_return_goes_on_after_a_death_and_not_after_a_time_limit():
    assert actor_gradient(1, terminated=True) == actor_gradient(1)
    assert actor_gradient(1, truncated=True) > 0  # the first step alone is less new than the mean


def test_the_error_of_a_truncated_step_is_that_of_its_final_observation():
    settings = settings_for("CartPole-v1", curiosity=1, max_episode_length=3, num_steps=4)
    learner = Learner(model := untrained(settings).network(), settings)
    rollout = collector_for(settings, model).collect()
    batch = {name: torch.from_numpy(x) for name, x in learner.batch(rollout, 0).items()}
    errors, truncated = learner.unroll(batch)[0]["prediction_error"], batch["truncated"]
    assert truncated.any()
    torch.testing.assert_close(errors[truncated], model.novelty(batch["final_observation"]))
    following = batch["observation"][1:][~truncated]
    torch.testing.assert_close(errors[~truncated], model.novelty(following))


def test_a_model_without_a_predictor_cannot_gain_one():
    saved(MATCH)
    with pytest.raises(a3c.InputError, match="this model was made without"):
        new_run({"env": MATCH, "load": "model.dat", "curiosity": 1.0})


def test_one_large_reward_barely_changes_the_scale_of_advantages():
    zeros, starts = torch.zeros(16, 20), torch.zeros(17, 20, dtype=torch.bool)
    batch = {"reward": zeros.clone(), "terminated": starts[1:], "episode_start": starts}
    batch["reward"][0, 0] = 100

    def rms(curiosity, before):
        known = batch | {"advantage_square": torch.tensor(before**2)}
        return targets(known, zeros, zeros[..., None], settings_for(curiosity=curiosity))[2].sqrt()

    assert 0.1 < rms(1, before=0.1) < 0.12 and rms(0, before=0.1) > 0.7
    assert rms(1, before=torch.nan) == rms(0, before=torch.nan)
