import os
import subprocess
import sys
import threading
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
import toy_envs
from helpers import MATCH, PONG, records_of, saved, train, wait_for

import a3c
from a3c.envs.boundary import guarded
from a3c.runs import dat

WRAPPED_ENVIRONMENTS = """
import threading, a3c, gymnasium as gym, toy_envs, third_party
class Mine(toy_envs.Lives):
    pass
gym.register("Mine-v0", entry_point="__main__:Mine")
gym.register("Unrelated-v0", entry_point=Mine, kwargs={"lock": threading.Lock()})
def wrapped():
    gym.make("Theirs-v0").close()
    return gym.wrappers.TransformReward(gym.make("Mine-v0"), lambda reward: 2 * reward)
print("mine", a3c.train(wrapped, workers=1, max_steps=100).best_score)
print("by id", a3c.train("Mine-v0", workers=1, max_steps=100).best_score)
"""
THIRD_PARTY = """
import gymnasium as gym, toy_envs
class Theirs(toy_envs.Lives):
    pass
gym.register("Theirs-v0", entry_point="third_party:Theirs")
"""


def test_ids_that_only_the_script_knows_work_directly_and_inside_a_function():
    Path("third_party.py").write_text(THIRD_PARTY)
    Path("script.py").write_text(WRAPPED_ENVIRONMENTS)
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert done.returncode == 0 and "mine 60.0" in done.stdout, done.stderr
    assert "by id 30.0" in done.stdout and "Overriding" not in done.stderr


LAMBDA_OF_OWN_CLASS = """
import toy_envs
from a3c.envs.functions import id_for
class Mine(toy_envs.Match):
    pass
print(*(id_for(lambda pay=pay: Mine(pay)) for pay in (1, 2)))
"""


def test_a_lambda_keeps_its_name_from_one_launch_to_the_next():
    Path("script.py").write_text(LAMBDA_OF_OWN_CLASS)
    first, second = (subprocess.check_output([sys.executable, "script.py"]) for _ in range(2))
    assert first == second and len(set(first.split())) == 2


def test_a_function_can_make_the_environment():
    pay = 3
    result = train(lambda: toy_envs.Match(pay=0, offset=pay))
    assert result.best_score == a3c.evaluate(result.best_model, num_episodes=2).mean == 30


def test_a_functions_model_is_replaced_though_its_episodes_are_truncated():
    def cut_short():
        return gym.wrappers.TimeLimit(toy_envs.Match(pay=0, offset=3), 2)

    train(cut_short, max_steps=100)
    result = train(cut_short, max_steps=600, save_max=False)
    assert not records_of(result.run_dir, event="worker_died")
    (model,) = Path("trained_models").glob("*.dat")
    assert dat.load(model).step == result.steps


def test_a_model_plays_through_any_function_whose_spaces_fit():
    saved(MATCH, model := "model.dat")
    assert a3c.evaluate(model, env=lambda: toy_envs.Match(0, 3), num_episodes=2).mean == 30
    with pytest.raises(a3c.InputError, match=r"actions Discrete\(2\)"):
        a3c.evaluate(model, env=toy_envs.Half)
    with pytest.raises(a3c.InputError, match="lambda: gym"):
        train(toy_envs.Match())


def test_two_functions_are_two_tasks_and_see_the_callers_variables(monkeypatch):
    results = []
    for times in (1, 2):
        monkeypatch.setenv("PAY", str(times))
        results.append(train(lambda k=times: toy_envs.Match(0, k * float(os.environ["PAY"]))))
    assert [result.best_score for result in results] == [10, 40]
    assert len(list(Path("trained_models").glob("*.dat"))) == 2
    lock = threading.Lock()
    with pytest.raises(a3c.InputError, match="cannot be sent"):
        train(lambda: lock and toy_envs.Match())


def test_an_environment_that_is_stuck_at_start_up_is_located(capfd):
    with guarded("Slow-v0", timeout=0.01):
        told = wait_for(lambda: capfd.readouterr().err)
    assert "Slow-v0 is slow to start, or hangs" in told and __file__ in told


def test_training_from_a_thread_leaves_the_caller_as_it_was():
    results, state = [], torch.get_rng_state()
    thread = threading.Thread(target=lambda: results.append(train()))
    thread.start()
    thread.join()
    assert results[0].stop_reason == "max_steps"
    assert torch.equal(torch.get_rng_state(), state)


def test_mistakes_are_named():
    with pytest.raises(a3c.InputError, match="Did you mean max_steps"):
        a3c.train("CartPole-v1", max_step=5)
    saved(MATCH)
    agent = a3c.load("model.dat")
    assert agent.act([0, 1]) in (0, 1)
    with pytest.raises(a3c.InputError, match=r"Box\(2,\)"):
        agent.act(np.zeros(3))


def test_help_and_version_need_no_torch():
    code = "import sys; from a3c.cli import main; main(['--version']); main(['eval', '-h']); "
    code += "main(['--help']); assert 'torch' not in sys.modules"
    out = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert a3c.__version__ in out.stdout and "--gpu-ids" in out.stdout


def test_loading_a_model_does_not_import_torchs_compiler():
    """It takes seconds, in every process that opens a checkpoint."""
    saved(PONG, "fast.dat")
    saved(PONG, "classic.dat", preset="classic")
    saved("CartPole-v1", "vector.dat")
    code = "import sys, a3c; [a3c.load(path) for path in sys.argv[1:]]; "
    code += "assert 'torch._dynamo' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, *Path().glob("*.dat")], check=True)
