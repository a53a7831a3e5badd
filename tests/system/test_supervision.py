"""Jobs that die or hang. This process is the parent; the jobs and the signals are real."""

import json
import os
import signal
import sys
import time
from pathlib import Path

import psutil
import pytest
import torch
from helpers import RUN, STEERED, last, pids, records_of, steer, train_while, wait_for

from a3c.runtime import launch

pytestmark = [
    pytest.mark.processes,
    pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals"),
]


def seen_by(pid):
    """The seed and the thread counts that a job's environment saw, once it is running."""
    path = Path(f"seen-{pid}.json")
    return json.loads(wait_for(lambda: path.exists() and path.read_text()))


def test_killed_jobs_are_named_and_restarted_with_fresh_seeds(start_method, capfd):
    def script():
        for job in (0, "evaluator"):
            (pid,) = wait_for(lambda job=job: pids(job))
            seed, _ = seen_by(pid)
            os.kill(pid, signal.SIGKILL)
            (death,) = wait_for(lambda job=job: records_of(RUN, event="worker_died", worker=job), 5)
            assert (death["pid"], death["signal"]) == (pid, "SIGKILL")
            assert seen_by(wait_for(lambda job=job: pids(job)[1:])[0])[0] != seed
        step = records_of(RUN)[-1]["step"]
        wait_for(lambda: any(record["step"] > step for record in records_of(RUN, "eval")))

    assert train_while(script).stop_reason == "SIGINT"
    assert "worker 0 (pid" in capfd.readouterr().err
    assert "the evaluator (pid" in (RUN / "log.txt").read_text()
    assert not any(map(psutil.pid_exists, pids(0) + pids("evaluator")))


def test_a_hung_environment_is_reported_with_its_stack_and_restarted():
    def script():
        (pid,) = wait_for(lambda: pids(0))
        steer(hang=pid)
        (death,) = wait_for(lambda: records_of(RUN, event="worker_died", worker=0))
        assert "hung" in death["cause"] and "stuck_in_the_simulator" in death["stack"]
        wait_for(lambda: any(r["step"] > death["step"] for r in records_of(RUN, "eval")))
        assert not psutil.pid_exists(pid)

    train_while(script, hang_timeout=3)
    assert "stuck_in_the_simulator" in (RUN / "log.txt").read_text()


def test_a_job_that_keeps_dying_ends_the_run_with_one_traceback(cli):
    steer(**{"raise": True, "spare": os.getpid()})
    status, out, err = cli("--env", STEERED, "-w", 1, "--run-name", "run")
    assert status == 1
    assert (out + err).count("Traceback") == 1 and "in outcome" in err
    assert "Giving up: worker 0 died 3 times" in err and "ValueError: the simulator broke" in err
    assert json.loads((RUN / "summary.json").read_text())["stop_reason"] == "failed"
    assert last(RUN).progress
    assert "Verdict: the run failed. Giving up" in cli("doctor", RUN)[1]


def test_workers_have_one_thread_whatever_the_caller_has_done(monkeypatch):
    def script():
        assert seen_by(wait_for(lambda: pids(0))[0])[1] == [1, 1, "1"]
        wait_for(lambda: records_of(RUN, "eval"))

    monkeypatch.setenv("OMP_NUM_THREADS", "16")
    torch.set_num_threads(4)
    torch.rand(500, 500) @ torch.rand(500, 500)
    try:
        train_while(script)
        assert (torch.get_num_threads(), os.environ["OMP_NUM_THREADS"]) == (4, "16")
    finally:
        torch.set_num_threads(1)


def test_the_death_of_the_forkserver_is_survived():
    def script():
        wait_for(lambda: records_of(RUN, "eval"))
        psutil.Process(pids(0)[0]).parent().kill()
        time.sleep(0.5)
        assert not records_of(RUN, event="worker_died")
        os.kill(pids(0)[0], signal.SIGKILL)
        seen_by(wait_for(lambda: pids(0)[1:])[0])

    if launch.start_method() != "forkserver":
        pytest.skip("there is no forkserver")
    assert train_while(script).best_score is not None
