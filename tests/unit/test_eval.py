from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import PONG, saved
from reference import ClassicNet

import a3c


def test_seeds_sampling_and_the_interval():
    saved("CartPole-v1")
    greedy, again, other, sampled = (
        a3c.evaluate("model.dat", num_episodes=11, **flags)
        for flags in ({}, {}, {"seed": 2}, {"sample": True})
    )
    assert greedy.scores == again.scores != other.scores
    assert greedy.scores != sampled.scores
    assert sampled.ci95 == pytest.approx(2.228 * np.std(sampled.scores, ddof=1) / 11**0.5, rel=1e-3)
    assert not Path("logs").exists()


def test_old_flags_of_eval(cli):
    saved("Pong-v4", "elsewhere/Pong-v4.dat")
    args = ["-ev", "Pong-v4", "-lmd", "elsewhere", "-ne", 1, "-mel", 5, "-hs", 512, "-sk", 2]
    status, out, err = cli("eval", *args)
    assert status == 0 and "over 1 episode" in out
    assert "--hidden-size has no effect" in err and "--skip-rate has no effect" in err


def test_another_id_of_a_shipped_game_is_told_how_to_use_its_model(cli):
    status, _, err = cli("eval", "--env", "ALE/Pong-v5")
    assert status == 2 and PONG in err and "give its path and keep --env" in err


def test_a_model_plays_other_ids_of_its_game_only(cli):
    saved("Pong-v4")
    assert a3c.evaluate("model.dat", env=PONG, num_episodes=1, max_episode_length=5).env == PONG
    status, _, err = cli("eval", "model.dat", "--env", "Qbert-v4")  # it has 6 actions too
    assert status == 2 and "Pong-v4" in err and "Qbert-v4" in err and err.count("\n") == 1


def test_old_files_get_the_old_frames():
    import cv2

    torch.save(ClassicNet(6, 8).state_dict(), "Pong-v4.dat", _use_new_zipfile_serialization=False)
    env = a3c.load("Pong-v4.dat", frames=2017).make_env()
    env.reset(seed=0)
    for _ in range(30):
        (frame,) = env.step(0)[0]
    grey = cv2.resize(env.unwrapped.ale.getScreenRGB()[34:194].mean(2), (80, 80))
    assert np.corrcoef(frame.ravel(), grey.ravel())[0, 1] > 1 - 1e-8


@pytest.mark.parametrize("year", ["2018", "2017"])
def test_an_old_file_gets_the_frames_that_it_scores_best_on(cli, monkeypatch, year):
    monkeypatch.setattr("a3c.api.old_frames._brief_score", lambda saved, frames: frames == year)
    torch.save(ClassicNet(6, 8).state_dict(), f"{PONG}.dat")
    assert f"gets those of {year}" in cli("eval", f"{PONG}.dat", "-ne", 1, "-mel", 5)[1]
    with pytest.warns(match="--frames overrides"):
        assert a3c.load(f"{PONG}.dat")._saved.env.frames == year
    assert a3c.load(f"{PONG}.dat", frames=2023)._saved.env.frames == "2023"


def test_an_old_file_needs_its_game_and_breakout_may_have_six_actions(cli):
    torch.save(ClassicNet(6, 8).state_dict(), "mine.dat")
    status, _, err = cli("eval", "mine.dat")
    assert status == 2 and "--env" in err
    status, _, err = cli("eval", "mine.dat", "--env", "MsPacman-v0")
    assert status == 2 and "Discrete(6)" in err and "Discrete(9)" in err
    assert a3c.load("mine.dat", env="Breakout-v0", frames=2017).make_env().action_space.n == 6
