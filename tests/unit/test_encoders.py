"""--encoder: the user's own nn.Module."""

from dataclasses import replace
from pathlib import Path

import my_code
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from helpers import MATCH, learn, mean_return

import a3c
from a3c.api.plan import new_run
from a3c.envs import spaces, user_code
from a3c.envs.observations import ObservationSpec
from a3c.models.network import Network
from a3c.runs import dat
from a3c.settings import parse

MLP, GUESS = "my_code:Mlp", "space_envs:Guess-v0"
QUICK = {"num_steps": 4, "gamma": 0, "lr": 3e-3, "hidden_size": 16, "max_steps": 6000}


def start_of(env=MATCH, **flags):
    return new_run(parse({"env": env, "workers": 1, **flags})).start.checkpoint


def test_it_is_given_what_stable_baselines3_would_give():
    space = Dict(
        camera=Box(0, 255, (70, 90, 3), np.uint8),
        stack=Box(0, 255, (2, 8, 8), np.uint8),
        table=Box(np.float32([-np.inf, 5]), np.float32([0, 9])),
        more=Tuple([Discrete(3, start=1), MultiDiscrete([2, 3]), MultiBinary(2)]),
    )
    assert spaces.from_json(spaces.to_json(space)) == space
    space.seed(0)
    observation, packing = space.sample(), ObservationSpec.raw(space)
    spec = replace(start_of().spec, observations=packing, encoder=user_code.name_of(my_code.Spy))
    Network(spec).encoder(torch.from_numpy(packing.pack(observation))[None], None)

    told, given = my_code.Spy.space, my_code.Spy.batch
    assert told["camera"] == Box(0, 255, (3, 70, 90), np.uint8) and told["more"] == space["more"]
    discrete, several, binary = observation["more"]
    for found, expected in [
        (given["camera"], observation["camera"].transpose(2, 0, 1) / 255),
        (given["stack"], observation["stack"] / 255),
        (given["table"], observation["table"]),
        (given["more"][0], np.eye(3)[discrete - 1]),
        (given["more"][1], np.r_[np.eye(2)[several[0]], np.eye(3)[several[1]]]),
        (given["more"][2], binary),
    ]:
        torch.testing.assert_close(found, torch.tensor(expected[None], dtype=torch.float32))


@pytest.mark.parametrize(
    ("flaw", "told"),
    [
        ("batch norm", "'extra', a BatchNorm1d.*LayerNorm"),
        ("dropout", "'extra', a Dropout"),
        ("counter", "changes its buffer 'calls'"),
        ("noise", "are random"),
        ("batch mean", "rest of the batch"),
        ("list", "nn.ModuleList"),
        ("size", r"shape \[2, 17\].*not the shape \[2, 16\]"),
        ("no size", "must set self.features_dim"),
        ("raises", r"raised RuntimeError: mat1.*my_code.py, line"),
    ],
)
def test_an_encoder_that_would_train_wrongly_is_refused_by_name(flaw, told):
    with pytest.raises(a3c.InputError, match=told):
        start_of(encoder="my_code:Flawed", encoder_kwargs={"flaw": flaw})


@pytest.mark.parametrize(
    "flags",
    [
        {"encoder": "my_code:Flawed", "encoder_kwargs": {"flaw": "frozen batch norm"}},
        {"encoder": "my_code:Spy"},
    ],
)
def test_frozen_statistics_and_an_encoder_with_no_parameters_are_fine(flags):
    assert mean_return(learn(**QUICK | {"max_steps": 12_000}, **flags)) > 9


@pytest.mark.parametrize(
    ("flags", "told"),
    [
        ({"encoder": "Mlp"}, "takes module:Class"),
        ({"encoder_kwargs": {"width": 3}}, "needs one"),
        ({"encoder": "my_code:Absent"}, "has no 'Absent'"),
        ({"encoder": "my_code:Scale"}, "subclass of torch.nn.Module"),
        ({"encoder": MLP, "encoder_kwargs": {"depth": 3}}, "keyword argument 'depth'"),
        ({"encoder": "patches"}, "cannot take Box"),
    ],
)
def test_mistakes_are_named(flags, told):
    with pytest.raises(a3c.InputError, match=told):
        start_of(**flags)


def test_weights_that_no_longer_fit_the_class_are_explained():
    start = start_of(encoder=MLP)
    dat.save(replace(start, spec=replace(start.spec, encoder_kwargs={"width": 3})), Path("a.dat"))
    with pytest.raises(a3c.InputError, match="Has its code changed"):
        a3c.load("a.dat", encoder=my_code.Mlp)
    with pytest.raises(a3c.InputError, match="but the model has my_code:Mlp"):
        a3c.load("a.dat", encoder=my_code.Cnn)


def test_an_infinite_buffer_is_saved():
    start = start_of(encoder="my_code:Flawed", encoder_kwargs={"flaw": "none"})
    start.weights["encoder.module.calls"].fill_(-torch.inf)
    dat.save(start, Path("a.dat"))
    assert dat.load(Path("a.dat")).fingerprint == start.fingerprint
