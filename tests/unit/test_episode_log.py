"""episodes.csv."""

import csv
from pathlib import Path

from a3c.runs import episode_log
from a3c.runs.episode_log import EpisodeLog

PATH = Path("episodes.csv")


def rows():
    with PATH.open(newline="") as file:
        return list(csv.DictReader(file))


def test_rows_from_several_workers_are_in_the_order_of_their_steps():
    log = EpisodeLog(PATH, (), 0)
    log.add(200, 1.1, [(5, 3.0, 1, {})])
    log.add(100, 1.0, [(7, 1.0, 1, {}), (9, 2.0, 1, {})])
    log.add(300, 9.0, [(1, 4.0, 1, {})])
    log.flush(now=10)
    assert [(row["step"], row["return"]) for row in rows()] == [
        ("107", "1.0"),
        ("109", "2.0"),
        ("205", "3.0"),
    ]


def test_the_size_grows_with_the_logarithm_of_the_episodes_also_across_a_resume(monkeypatch):
    monkeypatch.setattr(episode_log, "ROWS_PER_HALVING", 10)
    for first in (0, 30):
        log = EpisodeLog(PATH, (), first)
        log.add(first, 0, [(k, 0.0, 1, {}) for k in range(1, 31 if not first else 1241)])
        log.flush()
    steps = [int(row["step"]) for row in rows()]
    assert steps[:12] == [*range(1, 11), 12, 14] and len(steps) == 70 and steps[-1] == 1270


def test_a_resume_removes_what_it_undoes_and_may_add_a_column():
    log = EpisodeLog(PATH, ["a"], 0)
    log.add(0, 0, [(1, 1.0, 1, {"a": 5.0}), (9, 2.0, 1, {})])
    log.flush()
    PATH.write_text(PATH.read_text() + "10,0.0,3")
    log = EpisodeLog(PATH, ["b"], 5)
    log.add(5, 0, [(1, 4.0, 1, {"b": "-x"})])
    log.flush()
    assert [(row["return"], row["a"], row["b"]) for row in rows()] == [
        ("1.0", "5.0", ""),
        ("4.0", "", "'-x"),
    ]
