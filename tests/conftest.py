import multiprocessing
import os
from pathlib import Path

import pytest
import torch

TESTS = Path(__file__).parent
torch.set_num_threads(1)
# So that the commands we launch find the package and toy_envs from any folder.
paths = [str(TESTS.parent), str(TESTS), os.environ.get("PYTHONPATH")]
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))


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
