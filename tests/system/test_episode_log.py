"""What a run records of each episode, and the callback that sees its records."""

import csv
import json

import numpy as np
import pytest
from helpers import last, only_run, records_of, train
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import a3c

REPORTING = "toy_envs:Reporting-v0"


def rows_of(run):
    with (run / "episodes.csv").open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("mode", ["hogwild", "ga3c"])
def test_every_episode_has_a_row_and_success_and_info_reach_every_view(cli, mode):
    keys = ["coin", "note", "return", "absent"]
    status, out, err = cli(
        "--env", REPORTING, "-w", 2, "--mode", mode, "--log-info", *keys, "--max-steps", 2000
    )
    assert status == 0 and "  success " in out and "has had 'absent'" in err
    rows = rows_of(run := only_run())
    assert list(rows[0]) == [
        "step",
        "time",
        "return",
        "length",
        "is_success",
        "coin",
        "note",
        "info/return",
        "absent",
    ]
    steps = [int(row["step"]) for row in rows]
    assert len(rows) == last(run).progress.episodes and steps == sorted(steps)
    assert {(row["is_success"], row["coin"]) for row in rows} == {("1.0", "1.0"), ("", "0.0")}
    assert {(row["return"], row["note"]) for row in rows} == {("2.0", '\'=1+1, "a" b')}

    record = records_of(run, "train")[-1]
    assert 0.25 < record["success_rate"] == record["info/coin"] < 0.75
    assert "train/info/coin" in EventAccumulator(str(run)).Reload().Tags()["scalars"]
    played = json.loads(cli("eval", run, "--json")[1])
    assert 0.25 < played["success_rate"] == played["info"]["coin"] < 0.75
    assert len(a3c.plot(run, metric="success_rate").axes[0].lines[0].get_xdata()) > 100


def test_one_workers_episodes_do_not_depend_on_the_machines_speed():
    first, again = (
        [{**row, "time": 0} for row in rows_of(train("CartPole-v1").run_dir)] for _ in "ab"
    )
    assert first == again and len(first) > 20


def test_the_callback_sees_each_record_and_false_stops_the_run():
    seen = []

    def callback(record):
        seen.append(record)
        return np.bool_(record["kind"] != "eval")

    result = train(callback=callback, max_steps=None)
    assert result.stop_reason == "callback" and result.best_score is not None
    assert seen == records_of(result.run_dir) and last(result.run_dir).step == result.steps


def test_an_exception_in_the_callback_is_raised_once_the_run_is_saved():
    with pytest.raises(ZeroDivisionError):
        train(callback=lambda record: 1 / (record["kind"] != "eval"), max_steps=None)
    summary = json.loads((only_run() / "summary.json").read_text())
    assert summary["stop_reason"] == "callback" and last(only_run()).step == summary["steps"] > 0
