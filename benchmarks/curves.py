"""Training scores over time, as CSV, which is how our runs and the peers' get into one plot."""

import csv
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple


class Point(NamedTuple):
    seconds: float  # from launch
    steps: int
    score: float


def write_curve(path: Path, points: Iterable[Point]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="") as file:
        rows = [(round(seconds, 1), steps, round(score, 2)) for seconds, steps, score in points]
        csv.writer(file, lineterminator="\n").writerows([Point._fields, *rows])


def read_curve(path: Path) -> list[Point]:
    with path.open(newline="") as file:
        return [
            Point(float(row["seconds"]), int(row["steps"]), float(row["score"]))
            for row in csv.DictReader(file)
        ]
