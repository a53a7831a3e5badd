"""Learning curves from run folders, with the runs that differ only in seed put together."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from a3c.arrays import Array
from a3c.errors import InputError
from a3c.runs import records
from a3c.runs.folder import RunFolder
from a3c.settings import flag
from a3c.settings.stored import read_settings

EVALUATION = "evaluation"  # stands for the `mean` of `eval` records, beside the keys of `train`
_POINTS = 300
# What does not change how a run learns.
_INCIDENTAL = (
    *("seed", "run_name", "log_dir", "save_model_dir", "load_model_dir", "save_max"),
    *("max_steps", "max_time", "target_score", "eval_every", "keep_every", "hang_timeout"),
    *("require_gpu", "tensorboard_logger", "quiet"),
)


class Band(NamedTuple):
    x: Array
    mean: Array
    low: Array
    high: Array
    tails: list[Array]  # [2, N] each: the parts of the runs' own curves that are outside it


@dataclass(frozen=True)
class Run:
    settings: dict[str, Any]
    series: dict[str, Array]  # by metric; a row is step, time, value

    @classmethod
    def read(cls, folder: RunFolder, metrics: Sequence[str]) -> "Run":
        rows: dict[str, list[tuple[Any, ...]]] = {name: [] for name in metrics}
        for record in records.read(folder.metrics):
            if record.get("event") == "run_started":
                # A resumed run goes back to its last save, and what came after that is undone.
                rows = {k: [row for row in v if row[0] <= record["step"]] for k, v in rows.items()}
            values = {EVALUATION: record.get("mean")} if record["kind"] == "eval" else {}
            for name, value in (record if record["kind"] == "train" else values).items():
                if name in rows and isinstance(value, int | float):
                    rows[name].append((record["step"], record["time"], value))
        settings = read_settings(folder.settings).values
        if settings.get("lr_schedule") in ("linear", "cosine"):  # which the budget shapes
            settings["lr_schedule"] += f" to {settings.get('max_steps')}"
        settings = {name: value for name, value in settings.items() if name not in _INCIDENTAL}
        return cls(settings, {name: np.array(found, float) for name, found in rows.items()})


@dataclass(frozen=True)
class Group:
    label: str
    runs: list[Run]

    def band(self, metric: str, *, by_time: bool) -> Band | None:
        """The mean and the range of the runs, where they all have values: a mean that went on
        without some would jump. A run that is under half the usual length stays out of it."""
        curves = [s[:, [int(by_time), 2]] for run in self.runs if len(s := run.series[metric])]
        if not curves:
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
        return Band(shared, values.mean(0), values.min(0), values.max(0), tails)


def _downsampled(curve: Array, end: float) -> tuple[Array, Array]:
    """The means over short intervals."""
    _, bins = np.unique((curve[:, 0] * _POINTS / max(end, 1)).astype(int), return_inverse=True)
    x, y = (np.bincount(bins, column) / np.bincount(bins) for column in curve.T)
    return x, y


def folders(paths: Sequence[Path]) -> list[RunFolder]:
    """A path is a run's folder, or a file in it, or logs/<Env> or logs for all the runs there."""
    found: dict[Path, RunFolder] = {}
    for path in paths:
        below = [path.parent] if path.is_file() else [path, *path.glob("*"), *path.glob("*/*")]
        runs = [run for run in map(RunFolder, sorted(below)) if run.metrics.exists()]
        found |= {run.path.resolve(): run for run in runs}
    # `logs/*` names text logs too, which do no harm beside real runs.
    if wrong := [path for path in paths if not (found and path.exists())]:
        raise InputError(f"There is no run at {wrong[-1]}. A run is a folder in logs/<Env>/.")
    return list(found.values())


def groups_by_env(runs: Sequence[Run]) -> dict[str, list[Group]]:
    found: dict[str, list[list[Run]]] = {}
    for run in runs:
        groups = found.setdefault(run.settings.get("env", ""), [])
        if same := next((group for group in groups if group[0].settings == run.settings), None):
            same.append(run)
        else:
            groups.append([run])
    return {env: [Group(_label(g, groups), g) for g in groups] for env, groups in found.items()}


def _label(group: list[Run], groups: list[list[Run]]) -> str:
    """The flags that set a group apart. Many follow from the preset, mode or workers, so only
    those are named that tell it from a group which the flags before them did not."""
    own, others, words = group[0].settings, [g[0].settings for g in groups if g is not group], []
    for name in dict.fromkeys(["preset", "mode", "workers", *own, *(k for r in others for k in r)]):
        if len(alike := [each for each in others if each.get(name) == own.get(name)]) < len(others):
            value = own.get(name, "unset")
            words += [flag(name), *(value if isinstance(value, tuple) else [value])]
            others = alike
    seeds = f" ({len(group)} runs)" if len(group) > 1 else ""
    return (" ".join(map(str, words)) or "A3C") + seeds
