"""The shipped models are those that their evidence describes."""

import json
import os
import statistics
import subprocess
import sys

import pytest
from ale_py import Action
from helpers import OLD_PONG, ROOT, saved

import a3c
from a3c.envs.atari.scores import reference_scores
from a3c.runs import dat

MODELS, EVIDENCE = ROOT / "trained_models/pretrained", ROOT / "benchmarks/results/pretrained"
ENVS = sorted({path.stem for path in [*MODELS.glob("*.dat"), *EVIDENCE.glob("*.json")]})


@pytest.mark.parametrize("env", ENVS)
def test_a_shipped_model_plays_as_its_evidence_says(env):
    path, facts = MODELS / f"{env}.dat", json.loads((EVIDENCE / f"{env}.json").read_bytes())
    model, scores = dat.load(path), facts["greedy"]["scores"]
    assert model.progress is None and path.stat().st_size < 4_000_000
    assert (model.step, len(scores)) == (facts["model"]["steps"], 100)
    assert model.evaluation.score == pytest.approx(statistics.fmean(scores))

    report = a3c.evaluate(env=env, num_episodes=2, max_episode_length=3000)
    assert report.model == path
    # Another CPU rounds differently and so plays other games: ask only for half the gain.
    assert report.mean > (reference_scores(env).random + model.evaluation.score) / 2


def test_a_model_of_format_1_keeps_the_rules_that_it_was_trained_with():
    env = a3c.load(OLD_PONG).make_env()
    env.reset(seed=0)
    assert env.unwrapped._pressed == Action.FIRE
    assert a3c.evaluate(OLD_PONG, num_episodes=2, max_episode_length=3000).mean > 0


def test_the_users_own_model_comes_first():
    saved(ENVS[0], f"trained_models/{ENVS[0]}.dat")
    report = a3c.evaluate(env=ENVS[0], num_episodes=1, max_episode_length=5)
    assert report.model.resolve().parent.name == "trained_models"


def test_an_installed_copy_has_the_models_and_says_which_it_plays(tmp_path):
    site = tmp_path / "site"
    build = [sys.executable, "setup.py", "--quiet", "build_py", "--build-lib", site]
    subprocess.run(build, cwd=ROOT, check=True)
    models = site / "a3c/data/trained_models/pretrained"
    assert sorted(path.stem for path in models.iterdir()) == ENVS

    play = [sys.executable, "-m", "a3c", "eval", "--env", ENVS[-1], "-ne", "1", "-mel", "50"]
    said = subprocess.check_output(play, env=os.environ | {"PYTHONPATH": str(site)}, text=True)
    assert str(models / f"{ENVS[-1]}.dat") in said and "over 1 episode" in said
