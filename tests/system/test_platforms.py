"""The set-up, and what differs on other machines. A call that cannot be made here has a stub."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT, wait_for

POSIX = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX")


@POSIX
@pytest.mark.parametrize(("flags", "runs"), [([], False), (["TORCH=cuda"], True)])
def test_make_sets_up_again_when_a_torch_is_named(flags, runs):
    Path(".venv").mkdir()
    for name in ("setup.cfg", ".venv/.installed"):
        Path(name).touch()
    command = ["make", "--dry-run", "--file", ROOT / "Makefile", "setup", *flags]
    planned = subprocess.check_output(command, env={"PATH": os.environ["PATH"]}, text=True)
    assert ("bootstrap.py" in planned) == runs


WITHOUT_FLOCK = """
import errno, fcntl, pathlib, sys, time
def flock(*_):
    raise OSError(errno.ENOSYS, "this file system has no locks")
fcntl.flock = flock
import filelock, runpy
locks = runpy.run_path(sys.argv[1])
locks["locked"].__wrapped__.__globals__["LEASE_SECONDS"] = 2.0
try:
    with locks["locked"](pathlib.Path(".lock"), wait=False):
        print("held", flush=True)
        time.sleep(float(sys.argv[2]))
except filelock.Timeout:
    print("refused")
"""


@POSIX
def test_without_flock_a_lock_holds_and_does_not_outlive_a_killed_job():
    command = [sys.executable, "-c", WITHOUT_FLOCK, ROOT / "a3c/runs/locks.py"]
    with subprocess.Popen([*command, "100"], stdout=subprocess.PIPE) as holder:
        try:
            assert holder.stdout.readline() == b"held\n"
            assert subprocess.check_output([*command, "0"]) == b"refused\n"
            # To a job on another node, a process that is gone looks like one that is stopped.
            holder.send_signal(signal.SIGSTOP)
            wait_for(lambda: subprocess.check_output([*command, "0"]) == b"held\n", 30)
        finally:
            holder.kill()


@POSIX
def test_the_slurm_script_gives_each_job_its_own_port():
    page = (ROOT / "docs/cluster.md").read_text("utf-8")
    (line,) = (line for line in page.splitlines() if line.startswith("export PORT="))
    ports = {
        int(subprocess.check_output(["bash", "-c", f"SLURM_JOB_ID={job}; {line}\necho $PORT"]))
        for job in (7, 8, 12_345_678)
    }
    assert len(ports) == 3 and min(ports) > 1024 and max(ports) < 32768
    assert "--master-port $PORT" in page
