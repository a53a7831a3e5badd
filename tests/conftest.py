import gc
import multiprocessing
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
import torch

TESTS = Path(__file__).parent
torch.set_num_threads(1)
gc.set_threshold(50_000)  # with torch's compiler imported, a full collection takes half a second
# So that the commands we launch find the package and toy_envs from any folder.
paths = [str(TESTS.parent), str(TESTS), os.environ.get("PYTHONPATH")]
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each of our many processes compiles a3c anew
# A shell starts a background job with Ctrl-C ignored, and our commands would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def quick_evaluations(monkeypatch):
    """Few episodes beyond the fewest, which most tests do not need."""
    monkeypatch.setattr("a3c.runtime.evaluator.LEAST_BUDGET", 0.01)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cli(capfd):
    """Runs a command in this process, which saves importing torch. Gives status, out and err."""
    from a3c.cli import main

    def run(*args):
        capfd.readouterr()
        try:
            main([str(arg) for arg in args])
            status = 0
        except SystemExit as stop:
            status = stop.code
        return status, *capfd.readouterr()

    return run


@pytest.fixture(params=["forkserver", "spawn"])
def start_method(request, monkeypatch):
    if request.param not in multiprocessing.get_all_start_methods():
        pytest.skip(f"this platform has no {request.param}")
    monkeypatch.setenv("A3C_START_METHOD", request.param)
    return request.param


@pytest.fixture
def display(tmp_path, monkeypatch):
    """A virtual screen of our own. Gives the file that holds its pixels."""
    if not shutil.which("Xvfb"):
        pytest.skip("needs Xvfb")
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "800x800x24"]
    with subprocess.Popen([*command, "-fbdir", tmp_path], stdout=subprocess.PIPE) as server:
        monkeypatch.setenv("DISPLAY", f":{int(server.stdout.readline())}")
        monkeypatch.setenv("SDL_VIDEODRIVER", "x11")
        yield tmp_path / "Xvfb_screen0"
        server.terminate()
