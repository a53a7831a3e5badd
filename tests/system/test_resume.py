import functools
import json
import shutil
from pathlib import Path

import my_code
import pytest
import torch
from helpers import FIXTURES, MATCH, PONG, STEERED, last, records_of, steer, train

import a3c
from a3c.learning.schedules import learning_rate
from a3c.runs import dat
from a3c.settings import Settings
from a3c.settings.stored import read_settings


def test_everything_continues():
    flags = {"amsgrad": True, "gamma": 0.9, "env_kwargs": {"pay": 10}, "lr": 1e-3}
    first = train(max_steps=2000, **flags)
    before, log = last(first.run_dir), (first.run_dir / "log.txt").read_text()

    # Its budget is spent, so this launch loads the state and saves it again.
    assert a3c.train(MATCH, resume=True).run_dir == first.run_dir
    assert records_of(first.run_dir, code="budget_spent")
    same = last(first.run_dir)
    torch.testing.assert_close(same.weights, before.weights, atol=0, rtol=0)
    torch.testing.assert_close(vars(same.progress), vars(before.progress), atol=0, rtol=0)
    assert before.progress.moments["max_square"]["actor.weight"].any()
    assert before.return_moments[2] > 0 and before.network().encoder.mean.any()
    assert same.step == before.step and same.seconds > before.seconds

    count = len(records_of(first.run_dir))
    a3c.train(resume=first.run_dir, max_steps=4000, workers=2, lr=2e-3)
    after, new = last(first.run_dir), records_of(first.run_dir)[count:]
    assert after.step == 256 * after.progress.updates >= 4000
    assert after.progress.episodes > before.progress.episodes
    assert (new[0]["step"], new[0]["time"]) == (same.step, pytest.approx(same.seconds, abs=1e-3))
    settings = Settings(**read_settings(first.run_dir / "settings.json").values)
    assert (settings.gamma, settings.amsgrad, settings.lr, settings.workers) == (0.9, True, 2e-3, 2)
    rate = records_of(first.run_dir, "train")[-1]["lr"]
    assert rate == learning_rate(settings, after.step, after.progress.updates)
    assert (first.run_dir / "log.txt").read_text().startswith(log)


@pytest.mark.parametrize("own", [True, False], ids=["a copy of the run's", "a short one"])
def test_edits_to_a_settings_file_count_on_resume(own):
    path = Path("mine.json")
    path.write_text('{"gamma": 0.9}')
    run = train(settings=path, run_name="run", resume=True, max_steps=1).run_dir
    content = json.loads((run / "settings.json").read_text()) if own else {}
    path.write_text(json.dumps(content | {"gamma": 0.5, "lr": 0.002}))
    train(settings=path, run_name="run", resume=True, max_steps=1)
    settings = json.loads((run / "settings.json").read_text())
    assert (settings["gamma"], settings["lr"]) == (0.5, 0.002)


def test_a_resumed_run_plays_new_episodes():
    train(STEERED, run_name="run")
    train(STEERED, run_name="run", resume=True, max_steps=2000)
    seeds = [json.loads(path.read_text())[0] for path in Path().glob("seen-*.json")]
    assert len(set(seeds)) == len(seeds) == 5


def test_a_run_resumed_from_elsewhere_keeps_its_model_folder(monkeypatch):
    steer(pay=1)
    run = train(STEERED).run_dir
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    steer(pay=2)
    a3c.train(resume=run, max_steps=2000)
    assert dat.load(Path("../trained_models/toy_envs_Steered-v0.dat")).evaluation.score == 20
    assert not Path("trained_models").exists()


def test_what_cannot_be_resumed_is_an_error_and_changes_nothing(cli):
    assert "no run of" in cli("--env", MATCH, "--resume")[2]
    run = train().run_dir
    assert "There is no run at" in cli("--resume", "nowhere")[2]
    assert "--hidden-size 64" in cli("--resume", run, "-hs", 64)[2]
    assert "--max-episode-length 3" in cli("--resume", run.parent, "-mel", 3)[2]
    assert PONG in cli("--resume", run, "--env", PONG)[2]
    for name in ("best.dat", "last.dat"):
        (run / name).write_bytes((run / name).read_bytes()[:5000])
        before = {path: path.read_bytes() for path in run.iterdir()}
        status, _, err = cli("--resume", run)
        assert status == 2 and f"{name} is incomplete" in err
        assert {path: path.read_bytes() for path in run.iterdir()} == before


def test_the_best_score_is_remembered():
    steer(pay=6)
    first = train(STEERED, run_name="run", max_steps=500)
    steer(pay=1)
    result = train(STEERED, run_name="run", resume=True, max_steps=1000)
    assert records_of(result.run_dir, "eval")[-1]["mean"] == 10
    # If the first launch had time for few episodes, the second has added to them.
    best, earlier = dat.load(result.best_model), first.best_episodes
    assert best.step <= first.steps and best.evaluation.returns[:earlier] == (60,) * earlier
    assert result.best_score == best.evaluation.score > 10


@pytest.mark.parametrize("fixture", FIXTURES)
def test_a_run_of_each_released_format_opens_whole(cli, fixture):
    shutil.copytree(fixture, "old")
    summary = json.loads(Path("old/summary.json").read_text())
    assert dat.load(Path("old/best.dat")).evaluation.score == summary["best_score"]
    assert a3c.evaluate("old", num_episodes=5).mean > 100
    assert "Verdict: " in cli("doctor", "old")[1]
    result = a3c.train(resume="old", max_steps=summary["steps"] + 1)
    assert result.steps > summary["steps"] and result.seconds > summary["seconds"]
    assert result.best_score > 0.8 * summary["best_score"]


def test_an_edit_of_the_runs_own_settings_file_cannot_change_what_is_fixed():
    path = train(max_steps=1).run_dir / "settings.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"env_kwargs": {"pay": 5}}))
    with pytest.raises(a3c.InputError, match=r"--env-kwargs .*cannot change"):
        a3c.train(resume=path.parent, settings=path)


def test_classes_from_a_script_resume_under_the_name_of_their_module(monkeypatch):
    classes = [
        type(each.__name__, (each,), {"__module__": "__main__"})
        for each in (my_code.Mlp, my_code.Scale)
    ]
    run = train(
        encoder=classes[0], wrapper=functools.partial(classes[1], by=3), max_steps=1
    ).run_dir
    monkeypatch.setattr("a3c.envs.user_code.named", {})
    with pytest.raises(a3c.InputError, match="in the script that began the run"):
        a3c.train(resume=run)
    result = a3c.train(resume=run, encoder="my_code:Mlp", wrapper=my_code.Scale, max_steps=600)
    assert dat.load(result.best_model).env.wrappers == ("my_code:Scale(by=3)",)
    assert result.steps >= 600 and not records_of(run, "warning") + records_of(
        run, event="worker_died"
    )
