"""Faults planted in real runs, and what the run and `doctor` say of them."""

import json
import sys
import tracemalloc
from pathlib import Path

import psutil
import pytest
from helpers import (
    FIXTURES,
)

from a3c.runs import records
from a3c.runs.diagnosis import History, faults
from a3c.runs.run_report import RunReport
from a3c.runtime import machine

FIXTURE = FIXTURES[0] / "metrics.jsonl"


def test_no_reward_is_named_within_30_seconds():
    assert not faults(history_of({"reward_fraction": 0, "time": 15}))
    assert "wrappers" in faults(history_of({"reward_fraction": 0, "time": 25}))["no_reward"]


def history_of(changes, start=None, count=12):
    """The fixture's own records, with some fields changed."""
    found, history = list(records.read(FIXTURE)), History()
    history.add(found[0] | (start or {}))
    record = [record for record in found if record["kind"] == "train"][-1]
    for _ in range(count):
        history.add(record | changes)
    return history


def test_what_only_looks_like_a_fault():
    assert not faults(history_of({}))
    assert not faults(history_of({"reward_fraction": 0, "change_fraction": 0}, count=2))
    assert not faults(history_of({"top_action_fraction": 1, "entropy": 0, "grad_norm_actor": 0}))
    ending = history_of({"weight_change": 0, "lr": 1e-9, "step": 990}, {"schedule_ends_at": 1000})
    assert not faults(ending)
    sparse = history_of({"reward_fraction": 0, "time": 25}, {"game": "Venture"})
    assert "That is normal" in faults(sparse)["no_reward"]


@pytest.mark.parametrize("missing", ["top_action_fraction change_fraction", "entropy grad_norm"])
def test_a_window_with_no_rollout_or_no_update_is_passed_over(missing):
    assert not faults(history_of(dict.fromkeys(missing.split()) | {"score": 0}))


def test_a_blind_agent_that_settles_on_one_action_gets_only_the_warning_of_the_cause():
    blind = {"change_fraction": 0, "top_action_fraction": 1, "entropy": 0, "score": 0}
    assert list(faults(history_of(blind))) == ["constant_observations"]


def test_doctor_keeps_no_more_of_a_long_record_than_of_a_short_one():
    start, *rest = FIXTURE.read_text().splitlines(keepends=True)
    peaks = []
    for repeats in (10, 300):
        Path("metrics.jsonl").write_text(start + "".join(rest) * repeats)
        tracemalloc.start()
        RunReport.of(records.read(Path("metrics.jsonl"))).lines()
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS has no affinity")
@pytest.mark.parametrize(
    ("allowed", "group", "files", "cores"),
    [
        (range(8), "", {}, 4),
        ([0, 4, 1], "", {}, 2),
        (range(8), "0::/a/b", {"a/cpu.max": "150000 100000", "a/b/cpu.max": "max 100000"}, 2),
        (range(8), "3:cpu:/", {"cpu/cpu.cfs_quota_us": "300", "cpu/cpu.cfs_period_us": "100"}, 3),
        (range(8), "3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, 4),
    ],
)
def test_usable_cores_on_four_hyper_threaded_ones(monkeypatch, allowed, group, files, cores):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    files["proc/self/cgroup"] = group
    for cpu in range(8):
        files[f"sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list"] = f"{cpu % 4}"
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    monkeypatch.setattr(psutil, "cpu_count", lambda logical=True: 8 if logical else 4)
    monkeypatch.setattr(psutil.Process, "cpu_affinity", lambda self: list(allowed))
    assert machine.usable_cores(Path()) == cores


def test_doctor_on_a_record_that_is_short_incomplete_or_foreign(cli):
    first = FIXTURE.read_text().splitlines()[0]
    Path("metrics.jsonl").write_text(first + '\n{"kind": "tra')
    out = cli("doctor", ".")[1]
    assert "too early to tell" in out and "still going, or it was killed" in out
    idle = history_of({}).recent[-1] | {"grad_norm": None, "time": 500}
    Path("metrics.jsonl").write_text(f"{first}\n{json.dumps(idle)}\n")
    assert "Verdict: stalled" in cli("doctor", ".")[1]
    Path("metrics.jsonl").write_text(f"{first}\n{json.dumps({'loss': 1})}\n")
    status, _, err = cli("doctor", ".")
    assert status == 2 and "line 2" in err


def test_doctor_drops_the_warning_of_a_spent_budget_once_the_run_is_resumed():
    start = next(iter(records.read(FIXTURE)))
    spent = {"kind": "warning", "code": "budget_spent", "step": 10, "time": 1, "message": ""}
    assert "budget_spent" in "".join(RunReport.of([start, spent]).lines())
    assert "budget_spent" not in "".join(RunReport.of([start, spent, start]).lines())
