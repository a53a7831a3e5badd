"""An environment is someone else's code. Each habit trains correctly, or is refused with a cure."""

import json
import sys
from pathlib import Path

import pytest
from helpers import (
    MATCH,
    collector_for,
    make_env,
    saved,
    settings_for,
    untrained,
)

import a3c
from a3c.api.plan import new_run
from a3c.envs.probe import episode_length, play_randomly

POSIX = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX")


@pytest.mark.parametrize("through", ["python", pytest.param("c", marks=POSIX)])
def test_an_environments_prints_stay_out_of_the_json(cli, through):
    saved("awkward_envs:Talkative-v0", env_kwargs={"through": through})
    _, out, err = cli("eval", "model.dat", "-ne", 2, "--json")
    assert len(json.loads(out)["scores"]) == 2 and "solver: converged" in err


@pytest.mark.parametrize("channels", [[4], []], ids=["RGBA", "grey"])
def test_pictures_with_other_channels_make_a_video(channels):
    saved("awkward_envs:Canvas-v0", env_kwargs={"channels": channels})
    a3c.evaluate("model.dat", video="canvas.mp4")
    assert Path("canvas.mp4").stat().st_size > 1000


def test_an_environments_own_info_never_ends_an_episode():
    settings = settings_for("toy_envs:Lives-v0", envs_per_worker=1, num_steps=15)
    collector = collector_for(settings, untrained(settings).network())
    assert collector.collect()["terminated"][:, 0].nonzero()[0].tolist() == [14]
    assert collector.envs.take_finished() == [(15, 30, 15, {})]


def test_an_episode_that_never_ends_is_mentioned_before_training(monkeypatch):
    monkeypatch.setattr("a3c.api.inspection._SEARCH_SECONDS", 0.2)
    plan = new_run({"env": "toy_envs:Endless-v0"})
    assert "--max-episode-length" in plan.warnings["no_time_limit"]


def test_an_episode_that_random_play_takes_long_to_end_is_seen_to_end():
    env = make_env("CliffWalking-v1")
    env.action_space.seed(0)
    assert all(episode_length(env, 200_000, seconds=600)[1] for _ in range(5))


def test_the_trial_of_huge_observations_keeps_few_of_them():
    env = make_env("awkward_envs:Wide-v0", env_kwargs={"parts": 1})
    assert play_randomly(env, seed=0).observations.nbytes < 40e6


@pytest.mark.parametrize("error", [RuntimeError("CUDA error: out of memory"), MemoryError()])
def test_an_error_of_ours_in_eval_is_not_blamed_on_the_environment(cli, monkeypatch, error):
    def fail(*_):
        raise error

    saved(MATCH)
    monkeypatch.setattr("a3c.learning.policy.ModelPolicy.act", fail)
    status, _, err = cli("eval", "model.dat")
    assert status == 1 and "not the environment" in err and type(error).__name__ in err
