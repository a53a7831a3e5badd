"""--load PATH."""

from pathlib import Path

import pytest
from helpers import MATCH, learn

import a3c
from a3c.api.plan import new_run
from a3c.runs import dat
from a3c.settings import parse


def plan(**flags):
    return new_run(parse(flags))


def test_another_environment_with_the_same_spaces_takes_the_weights_and_nothing_else():
    source = learn(env_kwargs={"pay": 3}, wrapper="ClipReward(0, 2)", max_steps=12_000)
    dat.save(source, Path("model.dat"))
    start = plan(load="model.dat", env="toy_envs:Cue-v0").start.checkpoint
    assert start.fingerprint == source.fingerprint and start.observation_moments[0] == 10_000
    assert (start.env.id, start.env.kwargs, start.env.wrappers) == ("toy_envs:Cue-v0", {}, ())

    same = plan(load="model.dat", env=MATCH).start.checkpoint.env
    assert (same.kwargs, same.wrappers) == (source.env.kwargs, source.env.wrappers)
    with pytest.raises(a3c.InputError, match=r"Box\(2,\).*CartPole-v1 has Box\(4,\)"):
        plan(load="model.dat", env="CartPole-v1")
    with pytest.raises(a3c.InputError, match="--hidden-size 7"):
        plan(load="model.dat", hidden_size=7)
