"""agent.predict and agent.module agree with agent.act."""

from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from helpers import PONG, settings_for, untrained
from torch.utils._pytree import tree_map

import a3c
from a3c.runs import dat

GUESS = "space_envs:Guess-v0"


def agent_for(env, **flags):
    start = untrained(settings_for(env, **flags))
    start.weights["actor.weight"] *= 100
    dat.save(start, Path("model.dat"))
    return a3c.load("model.dat")


@pytest.mark.parametrize(
    ("env", "kwargs"),
    [
        (PONG, None),
        (GUESS, {"seen": "Dict", "done": "Box"}),
        (GUESS, {"seen": "Discrete", "done": "MultiDiscrete"}),
        (GUESS, {"seen": "large, channels last"}),
        (GUESS, {"seen": "channels first", "done": "MultiBinary"}),
        ("Blackjack-v1", None),
    ],
)
def test_a_batch_gets_the_actions_that_each_observation_gets_alone(env, kwargs):
    agent = agent_for(env, env_kwargs=kwargs)
    space, spec = agent.make_env().observation_space, agent.module.network.spec
    space.seed(0)
    batched = gym.vector.utils.batch_space(space, 3)
    batches, state, found = [batched.sample() for _ in range(4)], None, []
    for step, batch in enumerate(batches):
        actions, state = agent.predict(batch, state, episode_start=[False, step == 2, False])
        found.append(actions)
    for row in range(3):
        agent.reset()
        for step, batch in enumerate(batches):
            if (row, step) == (1, 2):
                agent.reset()
            observation = list(gym.vector.utils.iterate(batched, batch))[row]
            np.testing.assert_allclose(agent.act(observation), found[step][row], atol=1e-3)
    alone = list(gym.vector.utils.iterate(batched, batches[0]))
    np.testing.assert_allclose(agent.predict(alone[0])[0], found[0][0], atol=1e-3)
    np.testing.assert_allclose(agent.predict(alone)[0], found[0], atol=1e-3)

    with torch.no_grad():
        output = agent.module(tree_map(torch.as_tensor, batches[0]))
    modes = [spec.actions.unpack(action) for action in output.distribution.mode.numpy()]
    np.testing.assert_allclose(modes, found[0], atol=1e-2)
    assert output.value.shape == output.distribution.entropy().shape == (3,)


def test_the_module_is_differentiable_and_predict_can_sample():
    agent, observations = agent_for("CartPole-v1"), torch.rand(200, 4, requires_grad=True)
    agent.module(observations).value.sum().backward()
    assert isinstance(agent.module, torch.nn.Module) and observations.grad.any()
    with pytest.raises(a3c.InputError, match="takes a batch"):
        agent.module(observations[0])
    same = np.zeros((200, 4))
    assert [len(set(agent.predict(same, deterministic=d)[0])) for d in (True, False)] == [1, 2]
    with pytest.raises(a3c.InputError, match="must be for 3 observations"):
        agent.predict(same[:3], agent.predict(same)[1])
