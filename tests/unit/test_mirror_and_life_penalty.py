import numpy as np
import pytest
from helpers import settings_for

import a3c
from a3c.api.plan import new_run
from a3c.envs.config import EnvConfig
from a3c.envs.factory import EnvFactory


def test_right_moves_the_player_right_in_flipped_frames_too():
    factory = EnvFactory(EnvConfig.of(settings_for("BreakoutNoFrameskip-v4")).with_player())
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
