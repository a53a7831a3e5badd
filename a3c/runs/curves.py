"""Learning curves: one run's values against steps and time, and the mean of several runs."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from a3c.arrays import Array
from a3c.runs import episode_log, records
from a3c.runs.folder import RunFolder
from a3c.runs.selection import half_interval

_POINTS = 300
# The fields of records that hold the means of the columns of episodes.csv.
_FIELDS = {"return": "score", "length": "episode_length", "success_rate": "success_rate"}

# A curve is an array with a row for each point: step, time, value.


class Band(NamedTuple):
    x: Array
    mean: Array
    low: Array
    high: Array
    tails: list[Array]  # [2, N] each: the parts of the runs' own curves that are outside it


def from_records(folder: RunFolder, kind: str, fields: Sequence[str]) -> dict[str, Array]:
    rows: dict[str, list[tuple[Any, ...]]] = {name: [] for name in fields}
    for record in records.read(folder.metrics):
        if record.get("event") == "run_started":
            # A resumed run goes back to its last save, and what came after that is undone.
            rows = {k: [row for row in v if row[0] <= record["step"]] for k, v in rows.items()}
        for name in fields if record["kind"] == kind else ():
            value = record.get(name)
            if isinstance(
                value := np.mean(value) if isinstance(value, list) else value, int | float
            ):
                rows[name].append((record["step"], record["time"], value))
    return {name: np.array(found, float).reshape(-1, 3) for name, found in rows.items()}


def of_evaluations(folder: RunFolder, metric: str, smooth: int | None) -> Array:
    field = {"return": "mean", "length": "lengths", "success_rate": metric}.get(
        metric, f"info/{metric}"
    )
    return smoothed(from_records(folder, "eval", [field])[field], smooth or 1)


def of_training(folder: RunFolder, metric: str, smooth: int | None) -> Array:
    """From the episodes, and from the records for any part of the run that has none."""
    episodes, field = _episodes(folder, metric), _FIELDS.get(metric, f"info/{metric}")
    earlier = from_records(folder, "train", [field])[field]
    if not len(episodes):
        return smoothed(earlier, smooth or 1)
    curve = smoothed(episodes, smooth or min(100, 1 + len(episodes) // 10))
    return np.concatenate([earlier[earlier[:, 0] < episodes[0, 0]], curve])


def _episodes(folder: RunFolder, metric: str) -> Array:
    header, *rows = episode_log.read(folder.episodes) if folder.episodes.exists() else [()]
    column = {"success_rate": "is_success"}.get(metric, metric)
    column, points = column if metric in _FIELDS else episode_log.column_of(metric), []
    if column in header:
        index = header.index(column)
        failure = "0" if column == "is_success" and any(row[index] for row in rows) else ""
        for row in rows:
            with suppress(ValueError, IndexError):  # text, or nothing
                points.append((float(row[0]), float(row[1]), float(row[index] or failure)))
    found = np.array(points).reshape(-1, 3)
    return np.asarray(found[np.isfinite(found).all(1)])


def smoothed(curve: Array, window: int) -> Array:
    """Means over each `window` points in a row. The steps are averaged too, so there is no lag."""
    if (window := min(window, len(curve))) <= 1:
        return curve
    sums = np.cumsum(np.concatenate([np.zeros((1, 3)), curve]), 0)
    return np.asarray((sums[window:] - sums[:-window]) / window)


def band(curves: Sequence[Array], *, by_time: bool, kind: str = "ci") -> Band | None:
    """The runs' mean, with its 95% interval or with their range, where they all have values: a mean
    that went on without some would jump. A run under half the usual length stays out of it."""
    if not (curves := [curve[:, [int(by_time), 2]] for curve in curves if len(curve)]):
        return None
    longest = max(curve[:, 0].max() for curve in curves)
    thin = [_downsampled(curve, longest) for curve in curves]
    least = np.median([x[-1] for x, _ in thin]) / 2
    full = [(x, y) for x, y in thin if x[-1] >= least]
    first, last = max(x[0] for x, _ in full), min(x[-1] for x, _ in full)
    grid = np.unique(np.concatenate([x for x, _ in full]))
    shared = grid[(first <= grid) & (grid <= last)]
    values = np.array([np.interp(shared, x, y) for x, y in full])
    tails = [np.array(curve) for curve in thin if curve[0][-1] < least]
    for x, y in full:
        own = grid[(x[0] <= grid) & (grid <= x[-1])]
        tails += [
            np.array([at, np.interp(at, x, y)]) for at in (own[own >= last], own[own <= first])
        ]
    mean = values.mean(0)
    if kind == "range" or len(full) < 3:  # the interval of two runs would fill the plot
        return Band(shared, mean, values.min(0), values.max(0), tails)
    half = np.array([half_interval(column) or 0 for column in values.T])
    return Band(shared, mean, mean - half, mean + half, tails)


def _downsampled(curve: Array, end: float) -> tuple[Array, Array]:
    """The means over short intervals."""
    _, bins = np.unique((curve[:, 0] * _POINTS / max(end, 1)).astype(int), return_inverse=True)
    x, y = (np.bincount(bins, column) / np.bincount(bins) for column in curve.T)
    return x, y
