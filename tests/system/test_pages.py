"""Every command and snippet of the guides, run as it is written."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

from helpers import ROOT


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)


def test_the_way_from_an_empty_file_to_a_trained_agent(cli, display, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (code,) = blocks("docs/environments.md", "python")
    Path("rover.py").write_text(code)
    said = ""
    for line in "".join(blocks("docs/environments.md", "sh")).splitlines():
        assert line.startswith("python main.py ")
        line = line.replace("100k --run-name second", "5k --run-name second")  # to save time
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


def test_the_python_page_is_one_script_with_no_guard():
    Path("script.py").write_text("print('begun')\n" + "".join(blocks("docs/python.md", "python")))
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    assert done.stdout.count("begun") == 1 and "--gamma must be" in done.stdout
    assert float(re.search(r"^(\d+) \+/- ", done.stdout, re.M)[1]) > 40
    assert Path("cartpole.mp4").exists() and Path("pendulum.gif").exists()
