import numpy as np
import pytest
from helpers import PONG, fake_link, settings_for

import a3c
from a3c.api.plan import new_run
from a3c.envs.config import EnvConfig
from a3c.envs.factory import EnvFactory
from a3c.learning.policy import ModelPolicy
from a3c.modes.worker import Worker
from a3c.runs.models import PRETRAINED
from a3c.runtime.shared import Shared

BREAKOUT = "BreakoutNoFrameskip-v4"


def test_right_moves_the_player_right_in_flipped_frames_too():
    factory = EnvFactory(EnvConfig.of(settings_for(BREAKOUT)).with_player())
    factory.mirror = True
    env, moves = factory(), {}
    right = [action.name for action in env.unwrapped.actions].index("RIGHT")
    for episode in range(8):
        before = env.reset(seed=None if episode else 0)[0]
        for _ in range(3):
            after = env.step(right)[0]
        (*_, start), (*_, end) = (np.argwhere(frames[2] == 255)[0] for frames in (before, after))
        flipped = env.get_wrapper_attr("flipped")
        real = env.unwrapped.frames.observe(first=False)[1]
        assert (after[1] == (real[:, ::-1] if flipped else real)).all()
        moves[flipped] = end - start
    assert moves[False] > 2 and moves[True] > 2


@pytest.mark.parametrize("flags", [{"mirror": True}, {"life_penalty": 1}])
def test_they_are_refused_outside_atari(flags):
    with pytest.raises(a3c.InputError, match="is for Atari, and CartPole-v1 is not"):
        new_run({"env": "CartPole-v1", **flags})


@pytest.mark.parametrize("mirror", [False, True])
def test_a_worker_plays_flipped_episodes_only_under_mirror(mirror):
    flags = {"workers": 1, "envs_per_worker": 8, "encoder": "patches", "seed": 0}
    plan = new_run({"env": BREAKOUT, "mirror": mirror, **flags})
    shared = Shared(plan.settings, plan.start.checkpoint)
    worker = Worker(shared, 0, fake_link(), 1)
    with worker.started([ModelPolicy(shared.local_model(), worker.rng)], 1):
        frames = worker.collect()["observation"][0, :, 1]
    # Breakout's side walls end in two different colours, beside the paddle.
    left, right = frames[:, :, 0].astype(int).sum(1), frames[:, :, -1].astype(int).sum(1)
    assert (left != right).all() and len(set(left > right)) == 1 + mirror


@pytest.mark.parametrize(
    ("env", "told"),
    [(PONG, "down and up"), ("ALE/Qbert-v5", "diagonally"), ("ALE/Assault-v5", None)],
)
def test_a_game_whose_left_and_right_are_not_sideways_is_refused(env, told):
    flags = {"env": env, "mirror": True, "encoder": "patches"}
    if told is None:
        assert new_run(flags).settings.mirror
    else:
        with pytest.raises(a3c.InputError, match=told):
            new_run(flags)


@pytest.mark.parametrize(("env", "warned"), [(PONG, True), (BREAKOUT, False)])
def test_a_life_penalty_is_said_to_have_no_effect_without_lives(env, warned):
    plan = new_run({"env": env, "life_penalty": 1.0, "encoder": "patches"})
    assert ("life_penalty_unused" in plan.warnings) == warned


def test_a_life_penalty_drops_the_statistics_of_returns_without_it():
    path = str(PRETRAINED / f"{BREAKOUT}.dat")
    plans = (new_run({"load": path, **flags}) for flags in ({}, {"life_penalty": 1.0}))
    assert [bool(plan.start.checkpoint.return_moments) for plan in plans] == [True, False]
