"""Each kind of observation and action is learned, and what cannot be taken is explained."""

import json

import numpy as np
import pytest
import space_envs
import torch
from gymnasium.spaces import Box
from helpers import saved
from torch.distributions import Categorical, Normal

import a3c
from a3c.envs.actions import ActionSpec
from a3c.envs.observations import ObservationSpec
from a3c.models.distributions import distribution_for

GUESS = "space_envs:Guess-v0"


@pytest.mark.parametrize("done", ["Discrete", "MultiDiscrete", "Box"])
def test_distributions_agree_with_torchs_and_with_their_own_samples(done):
    actions = ActionSpec.of(space_envs.DONE[done][0])
    ours = distribution_for(actions)
    torch.manual_seed(0)
    parameters = ours.parameters(torch.randn(1, ours.outputs).expand(20_000, -1))
    chosen, log_probs = ours.sample(parameters.numpy(), np.random.default_rng(0))
    assert (chosen.shape[1:], chosen.dtype) == (actions.space().shape, actions.space().dtype)
    columns = torch.from_numpy(chosen).view(20_000, -1).T
    if actions.continuous:
        theirs = [*map(Normal, parameters.T[:2], parameters.T[2:].exp())]
    else:
        theirs = [Categorical(logits=part) for part in parameters.split(actions.counts, 1)]
    expected = sum(each.log_prob(column) for each, column in zip(theirs, columns, strict=True))
    entropy = sum(each.entropy() for each in theirs)
    torch.testing.assert_close(
        ours.evaluate(parameters, torch.from_numpy(chosen)), (expected, entropy)
    )
    np.testing.assert_allclose(log_probs, expected, atol=1e-4)
    assert -log_probs.mean() == pytest.approx(entropy[0].item(), abs=0.03)
    assert ours.sample(parameters.numpy()[:1], None)[1] >= log_probs.max() - 1e-6


@pytest.mark.parametrize("done", ["Box", "unbounded Box"])
def test_any_output_makes_an_action_within_bounds(done):
    space = space_envs.DONE[done][0]
    for output in np.random.default_rng(0).normal(0, 3, (200, 2)):
        assert space.contains(ActionSpec.of(space).unpack(output))


@pytest.mark.parametrize(
    ("low", "text"),
    [
        ([-1, -1], "Box(2,) in [-1, 1]"),
        ([-1, 0, 0], "Box(3,) in [-1, 1], [0, 1], [0, 1]"),
        ([-1, -np.inf], "Box(2,)"),
        ([0] * 7 + [-1], "Box(8,) in " + "[0, 1], " * 6 + "..."),
    ],
)
def test_a_box_is_described_with_each_range_where_they_differ(low, text):
    assert str(ActionSpec.of(Box(np.float32(low), 1))) == text


def test_an_image_is_packed_the_same_with_its_channels_first_or_last():
    pixels = np.random.default_rng(0).integers(256, size=(128, 64, 5), dtype=np.uint8)
    first, after = (
        ObservationSpec.of(space_envs.Box(0, 255, each.shape, np.uint8)).pack(each)
        for each in (np.moveaxis(pixels, 2, 0), pixels)
    )
    np.testing.assert_array_equal(first, after)
    np.testing.assert_allclose(after, pixels.reshape(64, 2, 64, 5).mean(1).ravel())


@pytest.mark.parametrize(
    ("name", "task", "advice"),
    [
        ("Guess", {"seen": "Text"}, "TransformObservation"),
        ("Guess", {"seen": "stacked"}, "drop any frame stacking"),
        ("Guess", {"seen": "misdeclared"}, "Box(3,), as observation_space says"),
        ("Guess", {"seen": "out of range"}, "2 is not one of 0 to 1"),
        ("Guess", {"seen": "missing key"}, "observation['a']"),
        ("Guess", {"done": "whole Box"}, "MultiDiscrete"),
        ("Guess", {"done": "Dict"}, "TransformAction"),
        ("OldStep", {}, "terminated, truncated, info"),
        ("OldReset", {}, "seed=None"),
        ("NoReturn", {}, "returns None"),
        ("NoInfo", {}, "returns no info"),
        ("NotAnEnv", {}, "Derive it from gymnasium.Env"),
    ],
)
def test_what_cannot_be_taken_gets_one_line_of_advice(cli, tmp_path, name, task, advice):
    status, _, err = cli("--env", f"space_envs:{name}-v0", "--env-kwargs", json.dumps(task))
    assert status == 2 and advice in err and err.count("\n") == 1
    assert not list(tmp_path.iterdir())


def test_a_model_refuses_other_spaces():
    saved(GUESS, model := "model.dat")
    with pytest.raises(a3c.InputError, match=r"Discrete\(3, start=5\), but .* MultiBinary\(3\)"):
        a3c.evaluate(model, env_kwargs={"done": "MultiBinary"})
