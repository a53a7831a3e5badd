"""An exported policy acts as the agent does."""

import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from helpers import OLD_PONG, PONG, ROOT, blocks, learn, saved

import a3c
from a3c.runs import dat


def exported(cli, *flags):
    status, out, err = cli("export", "model.dat", "--output", "policy.onnx", *flags)
    assert status == 0 and not err and "Input state: float32 [N, " in out, err
    assert b"site-packages" not in Path("policy.onnx").read_bytes()
    return onnxruntime.InferenceSession("policy.onnx")


def test_a_dict_of_an_image_a_choice_and_numbers_with_continuous_actions_and_a_transformer(cli):
    flags = {"core": "transformer", "memory_length": 4, "hidden_size": 8, "max_steps": 1}
    model = learn("space_envs:Guess-v0", env_kwargs={"seen": "Dict", "done": "Box"}, **flags)
    model.weights["actor.weight"] *= 100
    dat.save(model, Path("model.dat"))
    session, agent = exported(cli), a3c.load("model.dat")
    observation, state = (env := agent.make_env()).reset(seed=0)[0], np.zeros((1, 66), np.float32)
    for _ in range(10):
        choice, numbers = observation["more"]
        inputs = {"observation.camera": np.float32([observation["camera"]]), "state": state}
        inputs |= {"observation.more.0": np.int64([choice]), "observation.more.1": numbers[None]}
        (action,), state = session.run(None, inputs)
        np.testing.assert_allclose(action, agent.act(observation), rtol=1e-4, atol=1e-6)
        observation = env.step(action)[0]


def test_sampling_obeys_the_masks(cli):
    saved("my_code:Forbidding-v0", env_kwargs={"choices": 2}, core="feedforward")
    mask = np.tile([True, False, False, True, False, True, True, False], (300, 1))
    inputs = {
        "observation": np.zeros((300, 2), np.float32),
        "state": np.zeros((300, 1), np.float32),
    }
    actions, _ = exported(cli, "--sample").run(None, inputs | {"action_mask": mask})
    assert set(map(tuple, actions.tolist())) == {(0, 1), (0, 2), (3, 1), (3, 2)}


def test_q_values_with_masks(cli):
    saved("my_code:Forbidding-v0", algorithm="sarsa", core="feedforward")
    rng = np.random.default_rng(0)
    observations, masks = rng.standard_normal((50, 2), np.float32), rng.random((50, 4)) < 0.5
    masks[:, 0] |= ~masks.any(1)
    inputs = {"observation": observations, "state": np.zeros((50, 1), np.float32)}
    actions, _ = exported(cli).run(None, inputs | {"action_mask": masks})
    assert (actions == a3c.load("model.dat").predict(observations, action_masks=masks)[0]).all()
    assert masks[range(50), actions].all() and len(set(actions)) > 2


@pytest.mark.parametrize("format_1", [False, True])
def test_the_exported_pong_policy_of_the_guide_sees_and_acts_as_the_agent_does(cli, format_1):
    path = ROOT / "trained_models/pretrained" / f"{PONG}.dat"
    if format_1:
        (path := Path("trained_models", path.name)).parent.mkdir()
        shutil.copy(OLD_PONG, path)
    (line,) = (
        each for each in "".join(blocks("docs/export.md", "sh")).splitlines() if "Pong" in each
    )
    assert cli(*shlex.split(line)[2:])[0] == 0
    scope = {"__name__": "guide"}
    exec(blocks("docs/export.md", "python")[1], scope)
    agent = a3c.load(path)
    ours = agent.make_env().unwrapped
    ours.reset(seed=0)
    ours.ale.reset_game()
    ours.step(0)
    expected = None
    for step, (frames, action, _) in zip(range(80), scope["play"](), strict=False):
        assert agent.act(frames) == action and (step < 2 or (frames == expected).all())
        expected = ours.step(action)[0]


@pytest.mark.parametrize(("name", "told"), [("a.pt", ".onnx"), ("a.onnx", '".[export]"')])
def test_a_wrong_name_and_a_missing_extra_are_named(cli, monkeypatch, name, told):
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    saved("CartPole-v1")
    status, _, err = cli("export", "model.dat", "--output", name)
    assert status == 2 and told in err
