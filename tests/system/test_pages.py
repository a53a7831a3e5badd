"""Every command and snippet of the guides, run as it is written."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import PONG, ROOT, settings_for

import a3c
from a3c.api.starting_model import from_scratch
from a3c.runs import dat


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)


def test_the_way_from_an_empty_file_to_a_trained_agent(cli, display, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (code,) = blocks("docs/environments.md", "python")
    Path("rover.py").write_text(code)
    said = ""
    for line in "".join(blocks("docs/environments.md", "sh")).splitlines():
        assert line.startswith("python main.py ")
        line = line.replace("30k --run-name second", "5k --run-name second")  # to save time
        status, out, err = cli(*shlex.split(line)[2:])
        assert status == 0 and "WARNING" not in out + err, (line, out, err)
        said += out
    assert float(re.search(r"Mean (\S+) .* over 50 episodes", said)[1]) > -2.5
    assert "ready to train" in said and "A3C (2 runs)" in said
    assert all(Path(name).stat().st_size for name in ("rover.gif", "rover.pdf", "health.png"))


def test_the_guide_to_extending(cli, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    Path("mine.py").write_text("\n\n".join(blocks("docs/extending.md", "python")))
    said = ""
    for line in "".join(blocks("docs/extending.md", "sh")).replace("\\\n", "").splitlines():
        status, out, err = cli(*shlex.split(line)[2:])
        assert status == 0 and not err, (line, out, err)
        said += out
    for text in ("encoder mine:Mlp", "wrapper mine:Centred", "action masks", "from the weights of"):
        assert text in said


@pytest.mark.parametrize("shipped", [True, False])
def test_the_exported_pong_policy_of_the_guide_sees_and_acts_as_the_agent_does(cli, shipped):
    path = ROOT / "trained_models/pretrained" / f"{PONG}.dat"
    if not shipped:
        model = from_scratch(settings_for(PONG)).checkpoint
        (path := Path("trained_models", path.name)).parent.mkdir()
        dat.save(model, path)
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
    for step, (frames, action, _) in zip(range(150), scope["play"](), strict=False):
        assert agent.act(frames) == action and (step < 2 or (frames == expected).all())
        expected = ours.step(action)[0]


def test_the_callbacks_of_the_guide(monkeypatch):
    """With far fewer steps and trials."""
    early_stopping, study = blocks("docs/experiments.md", "python")[1:3]
    exec(early_stopping.replace("> 400", "> 0"), scope := {})
    assert scope["result"].stop_reason == "callback"
    monkeypatch.setattr("optuna.Trial.should_prune", lambda trial: trial.number == 1)
    monkeypatch.setattr("a3c.runtime.monitor._RECORD_EVERY", 0.2)
    exec(study.replace("n_trials=20", "n_trials=2").replace("200_000", "4_000"), scope)
    assert [trial.state.name for trial in scope["study"].trials] == ["COMPLETE", "PRUNED"]


def test_the_python_page_is_one_script_with_no_guard():
    script = "".join(blocks("docs/python.md", "python"))
    script = script.replace("50_000", "20_000").replace("60_000", "21_000")  # to save time
    script = script.replace("max_steps=10_000", "max_steps=500, max_episode_length=20")
    Path("script.py").write_text("print('begun')\n" + script)
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    assert done.stdout.count("begun") == 1 and "--gamma must be" in done.stdout
    assert float(re.search(r"^(\d+) \+/- ", done.stdout, re.M)[1]) > 40
    assert Path("cartpole.mp4").exists() and Path("pendulum.gif").exists()
