"""Every command and snippet of the guides, run as it is written."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

from helpers import blocks


def test_the_way_from_an_empty_file_to_a_trained_agent(cli, display, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr("a3c.api.autotune.TIMED_SECONDS", 0.1)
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
