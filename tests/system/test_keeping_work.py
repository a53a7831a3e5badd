"""The best model stays the best, and nothing that is saved is ever spoilt."""

import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from helpers import (
    RUN,
    STEERED,
    fake_link,
    last,
    only_run,
    records_of,
    settings_for,
    steer,
    train,
    train_while,
    untrained,
)

import a3c
from a3c.runs import dat
from a3c.runs.folder import RunFolder
from a3c.runtime.best_model import BestModel
from a3c.runtime.eval_envs import EvalEnvs
from a3c.runtime.shared import Shared


@pytest.mark.parametrize("returns", [(10, 60, 3), (-30, -10, -20)])
def test_the_best_model_is_the_one_that_scored_highest(returns):
    """The policy decides the return here, by way of the actor's bias."""
    settings = settings_for("toy_envs:Priced-v0", env_kwargs={"prices": returns})
    shared = Shared(settings, untrained(settings))
    Path("trained_models").mkdir()
    with ExitStack() as stack:
        link, folder = fake_link(), RunFolder(Path("run"))
        best = BestModel(shared, folder, EvalEnvs(shared, "cpu", link, stack), link)
        for action in range(3):
            weights = shared.local_model().unflatten(shared.average_weights)
            weights["actor.bias"][action] = 50 * (action + 1)
            shared.counters.add(0, {"steps": 1, "updates": 1})
            best.evaluate(budget=0)
    for path in (folder.best, Path("trained_models/toy_envs_Priced-v0.dat")):
        assert (dat.load(path).evaluation.score, dat.load(path).step) == (returns[1], 2)


def test_the_same_command_twice_at_once():
    command = [sys.executable, "-m", "a3c", "--env", "CartPole-v1", "-w", "1", "--max-steps", "3k"]
    processes = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]
    bests = [dat.load(path).fingerprint for path in Path("logs").glob("*/*/best.dat")]
    assert len(bests) == 2
    assert dat.load(Path("trained_models/CartPole-v1.dat")).fingerprint in bests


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
