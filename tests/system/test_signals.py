"""The whole command in a process group of its own, and what people and schedulers do to it."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from helpers import RUN, STEERED, last, pids, records_of, steer, train, wait_for

import a3c

if sys.platform == "win32":
    pytest.skip("needs POSIX signals", allow_module_level=True)
pytestmark = pytest.mark.processes


def survivors(group):
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(OSError, psutil.Error):
            if os.getpgid(process.pid) == group and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


@pytest.fixture
def launch():
    launched = []
    hangup = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # in case we run under nohup

    def launch(*args, stdout=subprocess.DEVNULL):
        command = [sys.executable, "-m", "a3c", "--env", STEERED, "-w", "1", "--run-name", "run"]
        with open("stderr.txt", "a") as stderr:
            process = subprocess.Popen(
                [*command, *args], stdout=stdout, stderr=stderr, start_new_session=True
            )
        launched.append(process)
        wait_for(lambda: records_of(RUN, "eval") or process.poll() is not None)
        return process

    yield launch
    signal.signal(signal.SIGHUP, hangup)
    try:
        for process in launched:
            assert process.poll() is not None
            wait_for(lambda process=process: not survivors(process.pid), 30)
            assert not list(Path("/dev/shm").glob(f"*_{process.pid}_*"))
        assert "Traceback" not in Path("stderr.txt").read_text()
    finally:
        for process in launched:
            for survivor in survivors(process.pid):
                survivor.kill()


@pytest.mark.parametrize(
    ("method", "send", "name", "status"),
    [
        ("forkserver", os.killpg, "SIGINT", 0),
        ("forkserver", os.killpg, "SIGTERM", 143),
        ("forkserver", os.kill, "SIGHUP", 129),
        ("spawn", os.killpg, "SIGINT", 0),
    ],
)
def test_a_signal_saves_and_stops(launch, monkeypatch, method, send, name, status):
    monkeypatch.setenv("A3C_START_METHOD", method)
    process = launch()
    send(process.pid, signal.Signals[name])
    assert process.wait(10) == status
    summary = json.loads((RUN / "summary.json").read_text())
    assert summary["stop_reason"] == name and last(RUN).step == summary["steps"] > 0
    assert not records_of(RUN, event="worker_died")


def test_a_second_ctrl_c_leaves_at_once(launch):
    process = launch()
    steer(hang=pids(0)[0])  # the first Ctrl-C will wait for this worker
    wait_for(Path("hanging").exists)
    while process.poll() is None:
        os.kill(process.pid, signal.SIGINT)
        time.sleep(0.1)
    assert process.returncode == 130 and not (RUN / "summary.json").exists()
    assert last(RUN).progress and a3c.load(RUN)


def test_a_run_is_held_until_its_parent_is_killed_and_then_resumes(launch):
    process = launch()
    with pytest.raises(a3c.InputError, match="Another process"):
        train(STEERED, run_name="run", resume=True)
    process.kill()
    process.wait()
    wait_for(lambda: not survivors(process.pid), 30)
    before = records_of(RUN)
    with (RUN / "metrics.jsonl").open("a") as file:
        file.write('{"kind": "train", "st')
    assert train(STEERED, run_name="run", resume=True).steps >= 1000
    after = [json.loads(line) for line in (RUN / "metrics.jsonl").read_text().splitlines()]
    assert after[: len(before)] == before and after[len(before)]["resumed"]


def test_ctrl_z_and_a_blocked_output_are_not_hangs(launch):
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    with contextlib.suppress(BlockingIOError):
        while True:
            os.write(writer, b"x" * 4096)
    os.set_blocking(writer, True)
    process = launch("--hang-timeout", "3s", "--eval-every", "0.5s", stdout=writer)
    os.killpg(process.pid, signal.SIGSTOP)
    time.sleep(4)
    count = len(records_of(RUN, "eval"))
    os.killpg(process.pid, signal.SIGCONT)
    wait_for(lambda: len(records_of(RUN, "eval")) > count + 1)
    assert not records_of(RUN, event="worker_died")
    process.terminate()
    assert process.wait(10) == 143
    os.close(reader), os.close(writer)
