"""The best model stays the best, and nothing that is saved is ever spoilt."""

import itertools
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from helpers import (
    MATCH,
    RUN,
    STEERED,
    last,
    only_run,
    records_of,
    settings_for,
    steer,
    train,
    train_while,
    untrained,
    wait_for,
)

import a3c
from a3c.runs import dat, models
from a3c.runs.checkpoint import Evaluation


@pytest.mark.parametrize(("scores", "best"), [((10, 60, 3), 60), ((-30, -10, -20), -10)])
def test_the_best_model_is_the_one_that_scored_highest(scores, best):
    def script():
        for score in scores:
            steer(pay=score / 10)
            wait_for(lambda score=score: records_of(RUN, "eval", mean=pytest.approx(score)))

    steer(pay=scores[0] / 10)
    assert train_while(script, eval_every="0.2s").best_score == best
    earned = records_of(RUN, "eval", mean=best)[0]
    for path in (RUN / "best.dat", Path("trained_models/toy_envs_Steered-v0.dat")):
        saved = dat.load(path)
        assert (saved.evaluation.score, saved.step) == (best, earned["step"])


def test_the_same_command_twice_at_once():
    command = [sys.executable, "-m", "a3c", "--env", "CartPole-v1", "-w", "1", "--max-steps", "3k"]
    processes = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]
    bests = [dat.load(path).fingerprint for path in Path("logs").glob("*/*/best.dat")]
    assert len(bests) == 2
    assert dat.load(Path("trained_models/CartPole-v1.dat")).fingerprint in bests


def test_only_a_comparable_score_replaces_a_model():
    steps = itertools.count()

    def offer(score, truncated=0, **flags):
        scored = score and Evaluation(score, 5, truncated)
        candidate = replace(
            untrained(settings_for(**flags)), evaluation=scored, provisional=not score
        )
        candidate = replace(candidate, step=next(steps))
        note = models.offer(candidate, ".", best_only=True)
        held = dat.load(models.model_path(".", MATCH)).evaluation
        return held and held.score, bool(note)

    assert offer(None) == (None, False)
    assert offer(-5) == offer(-7) == offer(None) == (-5, False)
    assert offer(90, env_kwargs={"pay": 9}) == (-5, True)
    assert offer(90, truncated=5, max_episode_length=3) == (-5, True)
    assert offer(8, max_episode_length=50) == (8, False)
    dat.save(untrained(settings_for()), models.model_path(".", MATCH))  # as a last.dat is
    assert offer(9) == (None, True)


@pytest.mark.parametrize("ending", ["budget", "ctrl-c"])
def test_the_shortest_run_leaves_a_model_that_loads_anywhere(ending, monkeypatch):
    if ending == "budget":
        result = train(STEERED, max_steps=None, max_time="0.01s")
        assert result.best_score is not None
    else:
        result = train_while(lambda: None, eval_every="1h")
    model = result.best_model
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert len(a3c.evaluate(model, num_episodes=2).scores) == 2


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("name", ["last.dat", "best.dat"])
def test_a_full_disk_leaves_the_previous_checkpoint_whole(cli, name):
    steer(pay=1)
    train(STEERED, run_name="run")
    before = dat.load(RUN / name).fingerprint
    (RUN / f".{name}.draft").symlink_to("/dev/full")
    steer(pay=2)
    status, _, err = cli("--resume", RUN, "--max-steps", 2000)
    assert status == 1 and "No space left" in err and name in err and "Traceback" not in err
    # Once there is room again, the later weights may take the place of the best model.
    kept = [path for path in (RUN / name, RUN / "evaluated.dat") if path.exists()]
    assert before in [dat.load(path).fingerprint for path in kept]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
@pytest.mark.parametrize("flag", ["--log-dir", "--save-model-dir"])
def test_a_read_only_folder_is_refused_at_the_start(cli, flag):
    Path("locked").mkdir(mode=0o555)
    folder = "/proc" if os.geteuid() == 0 else "locked"  # root ignores permissions
    status, _, err = cli("--env", MATCH, flag, folder)
    assert status == 2 and folder in err and flag in err


@pytest.mark.parametrize(
    ("spoil", "value", "culprit"),
    [
        ("reward", "nan", "reward"),
        ("observation", "inf", "observation"),
        ("reward", "1e30", "gradient"),
    ],
)
def test_a_bad_number_never_reaches_the_model(spoil, value, culprit):
    kwargs = {"spoil": spoil, "value": value}
    flags = {"env_kwargs": kwargs, "reward_scaling": culprit != "gradient", "num_steps": 4}
    result = train("toy_envs:Glitchy-v0", max_steps=8000, **flags)
    (warning,) = records_of(result.run_dir, code="non_finite")
    assert culprit in warning["message"]
    saved = last(result.run_dir)  # which would refuse anything that is not finite
    assert 0.7 < saved.progress.updates / (saved.step / 64) < 1
    assert a3c.evaluate(result.run_dir / "last.dat", env_kwargs={**kwargs, "value": 1}).mean > 9.5


def test_fifty_bad_rollouts_in_a_row_end_the_run(cli):
    steer(pay=float("nan"))
    status, _, err = cli("--env", STEERED, "-w", 1)
    assert status == 1 and "50 rollouts in a row" in err and "Traceback" not in err
    saved = last(only_run())
    assert saved.progress.updates == 0 and saved.step == 49 * 256
    assert not list(Path("trained_models").glob("*.dat"))


def test_a_model_that_is_not_finite_is_never_written():
    start = untrained(settings_for())
    start.weights["actor.bias"][0] = torch.nan
    with pytest.raises(a3c.RunError, match="not finite"):
        dat.save(start, Path("model.dat"))
    assert not list(Path().iterdir())


def test_an_environment_that_raises_at_start_up(cli):
    steer(raise_at_start=True)
    status, _, err = cli("--env", STEERED)
    assert status == 1 and err.count("Traceback") == 1 and "no such level" in err
    assert not Path("logs").exists()
