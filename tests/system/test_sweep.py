import csv
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import MATCH, PONG, records_of, wait_for

SWEEP = ["sweep", "--name", "s", "--env", MATCH, "-w", "1", "-ne", "7", "--max-steps", "600"]


def launches():
    return {run.name: len(records_of(run, event="run_started")) for run in Path("logs").glob("*/*")}


def test_a_sweep_that_is_killed_repeats_no_finished_run_and_ends_with_the_report(cli):
    command = [*SWEEP, "--seeds", "1", "2", "--vary", "lr=1e-3,3e-4"]
    with subprocess.Popen([sys.executable, "-m", "a3c", *command]) as sweep:
        wait_for(lambda: sum(launches().values()) >= 2)
        sweep.kill()
    finished = [path.parent.name for path in Path("logs").glob("*/*/summary.json")]
    status, out, _ = cli(*command, "--output", "t.csv")
    assert status == 0 and f"{len(finished)} of 4 runs are finished" in out and "left in all" in out
    assert finished and all(launches()[name] == 1 for name in finished) and len(launches()) == 4
    with open("t.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    assert {(row["configuration"], row["seeds"]) for row in rows} == {
        ("lr=0.001", "2"),
        ("lr=0.0003", "2"),
    }
    assert all(int(row["episodes"]) >= 7 for row in rows)

    before = launches()
    status, _, err = cli(*command, "--gamma", 0.5)
    assert status == 2 and "--gamma 0.99, and this sweep has 0.5" in err
    assert cli(*command)[0] == 0 and launches() == before
    assert cli(*command, "--max-steps", 1000, "--shard", "1/4")[0] == 0
    assert sum(launches().values()) == sum(before.values()) + 1


def test_a_budget_that_is_no_longer_typed_no_longer_holds(cli):
    assert cli(*SWEEP[:-2], "--max-time", "0.01s")[0] == 0
    assert "after 768 steps" in cli(*SWEEP)[1]


def test_an_atari_result_says_how_many_episodes_were_unfinished(cli):
    small = ["-w", "1", "--envs-per-worker", "1", "-mel", "20", "-ne", "2", "--max-steps", "1"]
    status, out, _ = cli("sweep", "--name", "s", "--env", PONG, *small)
    assert status == 0 and "with 2 of 2 episodes unfinished." in out


def test_it_carries_on_after_a_run_that_fails(cli):
    status, out, err = cli(*SWEEP, "--vary", 'env_kwargs={"pay": "text"},{"pay": 2}')
    assert status == 1 and "failed" in out and "Return (95% interval)" in out
    assert "tries them again" in err and list(launches().values()) == [1]


@pytest.mark.parametrize(
    "words", ["sweep --max-steps 5", "sweep --name a --max-steps 5 --shard 3/2"]
)
def test_bad_usage_starts_nothing(cli, words):
    assert cli(*words.split())[0] == 2 and not list(Path().iterdir())
