"""An environment is someone else's code. Each habit trains correctly, or is refused with a cure."""

import json
import os
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import pytest
import torch
import toy_envs
from helpers import (
    last,
    records_of,
    train,
    train_while,
    wait_for,
)

import a3c
from a3c.api.plan import new_run
from a3c.runs import dat

SLOW, UNRELIABLE = "awkward_envs:Slow-v0", "awkward_envs:Unreliable-v0"


@pytest.mark.parametrize("kwargs", [{"options": {"offset": 3}}, {"queue": [1, 3]}])
def test_a_constructor_may_empty_its_arguments(kwargs):
    result = train("awkward_envs:Consuming-v0", env_kwargs=kwargs, max_steps=300)
    assert result.best_score == records_of(result.run_dir, "train")[-1]["score"] == 30
    assert json.loads((result.run_dir / "settings.json").read_text())["env_kwargs"] == kwargs


def test_the_global_generators_differ_between_processes_and_repeat_with_the_seed():
    runs = [train("awkward_envs:Unseedable-v0", workers=n, max_steps=600) for n in (2, 1, 1)]
    draws = [tuple(path.read_text().split()) for path in Path().glob("draws-*.txt")]
    # The caller, two workers and the evaluator, in each of numpy, random and torch.
    assert [len(set(generator)) for generator in zip(*draws, strict=True)] == [4, 4, 4]
    assert torch.equal(*(last(run.run_dir).network().weights for run in runs[1:]))
    first, again = (a3c.evaluate(runs[1].best_model, num_episodes=9) for _ in range(2))
    assert first.scores == again.scores


def test_copies_that_are_one_object_or_share_state_are_refused_with_the_cure():
    only = toy_envs.Match()
    for env in (lambda: only, lambda: gym.wrappers.TimeLimit(only, 5)):
        with pytest.raises(a3c.InputError, match=r"same object.*Create it inside the function"):
            train(env)
    with pytest.raises(a3c.InputError, match=r"share state.*--envs-per-worker 1"):
        train("awkward_envs:ClassState-v0")
    with pytest.raises(a3c.InputError, match="a new environment at each call"):
        train(only)
    assert not Path("logs").exists()


@pytest.mark.parametrize("most", [1, 3])
def test_a_simulator_of_which_a_process_can_hold_few(cli, most):
    flags = ["--env", "awkward_envs:Exclusive-v0", "--env-kwargs", json.dumps({"most": most})]
    status, _, err = cli(*flags, "-w", 1, "--max-steps", 100)
    assert status and f"--envs-per-worker {most}." in err and "Traceback" not in err
    status, out, _ = cli(*flags, "-w", 1, "--max-steps", 100, "--envs-per-worker", most)
    assert status == 0 and "Best score 10.0 " in out
    assert "Mean 10.0" in cli("eval", *flags)[1]


@pytest.mark.parametrize("when", ["__init__", "reset"])
def test_an_environment_may_change_the_working_directory(when, tmp_path):
    result = train("awkward_envs:Wandering-v0", env_kwargs={"when": when}, max_steps=300)
    assert result.best_score == 50 and result.run_dir.is_relative_to(tmp_path / "logs")
    assert a3c.evaluate(env="awkward_envs:Wandering-v0", num_episodes=2, log_dir="out").mean == 50
    assert Path.cwd() == tmp_path and list(Path("out").iterdir())
    assert not list(Path("scratch").rglob("*.dat"))


@pytest.mark.parametrize("call", ["reset", "step"])
def test_calls_that_together_outlast_the_hang_timeout_are_no_hang(call):
    kwargs = {call: 0.15, "caller": os.getpid(), "length": 1 if call == "step" else 2}
    flags = {"hang_timeout": 2, "num_steps": 1, "max_steps": 16, "sample": True}
    result = train(SLOW, env_kwargs=kwargs, **flags)
    assert not records_of(result.run_dir, event="worker_died") and result.steps == 16
    assert not list(Path().glob("*.licence"))


@pytest.mark.parametrize("mode", ["hogwild", "ga3c"])
def test_every_environment_is_closed_by_a_stop_in_the_middle_of_a_rollout(mode):
    def script():
        wait_for(lambda: len(list(Path().glob("*.licence"))) >= 16)

    train_while(script, SLOW, env_kwargs={"step": 0.05, "caller": os.getpid()}, mode=mode)
    assert not list(Path().glob("*.licence"))


@pytest.mark.parametrize("flags", [{"max_time": "1s", "max_steps": None}, {"max_steps": 1}])
def test_the_final_evaluation_is_bounded_and_shows_its_progress(flags, monkeypatch):
    monkeypatch.setattr("a3c.runtime.monitor._RECORD_EVERY", 0.3)
    monkeypatch.setattr("a3c.runtime.monitor._FINISH", 1, raising=False)
    kwargs = {"step": 0.02, "length": 10**6, "caller": os.getpid()}
    result = train(SLOW, env_kwargs=kwargs, max_episode_length=2000, num_steps=1, **flags)
    assert "Evaluating the final weights: 0 episodes" in (result.run_dir / "log.txt").read_text()
    assert result.best_score is None and dat.load(result.best_model).step == result.steps
    assert not list(Path().glob("*.licence"))


@pytest.mark.parametrize(("method", "period"), [("step", 47), ("reset", 3)])
def test_a_rare_exception_costs_an_episode_and_is_counted_and_shown_once(method, period):
    result = train(UNRELIABLE, env_kwargs={"method": method, "period": period}, max_steps=3000)
    (warning,) = records_of(result.run_dir, "warning")
    assert "FloatingPointError: no convergence" in warning["message"]
    record = records_of(result.run_dir, "train")[-1]
    assert record["env_errors"] >= 40 and record["score"] == result.best_score == 10
    assert not records_of(result.run_dir, event="worker_died")
    with pytest.warns(match="had to be replaced"):
        assert a3c.evaluate(result.best_model, num_episodes=60).scores == [10] * 60


@pytest.mark.parametrize(("method", "period"), [("step", 7), ("reset", 1)])
def test_an_exception_in_every_episode_ends_the_run(method, period):
    with pytest.raises(a3c.RunError, match="no convergence"):
        train(UNRELIABLE, env_kwargs={"method": method, "period": period})


@pytest.mark.parametrize("length", [10_001, 12_000])
def test_a_long_episode_that_ends_by_itself_is_played_to_its_end(length):
    given = {"env": "toy_envs:Endless-v0", "env_kwargs": {"ends_at": length}, "hidden_size": 4}
    plan = new_run(given | {"core": "feedforward"})
    dat.save(plan.start.checkpoint, Path("model.dat"))
    report = a3c.evaluate("model.dat", num_episodes=1)
    assert (report.scores, report.truncated, plan.warnings) == ([length], 0, {})


def test_our_own_limit_on_an_episode_is_called_ours_and_its_flag_is_named(monkeypatch):
    monkeypatch.setattr("a3c.api.inspection.fallback_cap", lambda *_, **__: (40, None))
    result = train("toy_envs:Endless-v0")
    (warning,) = records_of(result.run_dir, "warning")
    assert "a3c's own" in warning["message"] and "--max-episode-length" in warning["message"]
    with pytest.warns(match="after 40 steps. That limit is a3c's own"):
        assert a3c.evaluate(result.best_model, num_episodes=2).truncated == 2


LIMITED = """
import resource, sys, psutil, a3c.api
from a3c.cli import main
limit = psutil.Process().memory_info().vms + 500_000_000
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
for parts in (1, 4):
    try:
        main(["--env", "awkward_envs:Wide-v0", "--env-kwargs", '{"parts": %d}' % parts, "-w", "1"])
    except SystemExit as stop:
        print("status", stop.code)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on address space")
def test_huge_observations_under_a_memory_limit_are_refused_clearly():
    done = subprocess.run([sys.executable, "-c", LIMITED], capture_output=True, text=True)
    assert done.stdout == "status 2\n" * 2 and "Traceback" not in done.stderr
    assert done.stderr.count("`ulimit -v`") == done.stderr.count("Lower --envs-per-worker") == 2
