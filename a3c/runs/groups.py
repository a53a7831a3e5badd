"""Finding run folders, and grouping the runs that differ only in seed."""

import json
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from a3c.errors import InputError
from a3c.runs.folder import RunFolder
from a3c.settings.kinds import PATH
from a3c.settings.stored import read_settings

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

BUDGETS = ("max_steps", "max_time", "target_score")
# What does not change how a run learns.
INCIDENTAL = (
    *("seed", "run_name", "log_dir", "save_model_dir", "load_model_dir", "save_max", "quiet"),
    *("eval_every", "keep_every", "hang_timeout", "require_gpu", "tensorboard_logger", "log_info"),
)


class Run(NamedTuple):
    folder: RunFolder
    settings: dict[str, Any]


class Group(NamedTuple):
    runs: list[Run]
    differences: dict[str, Any]  # the settings that tell it from the other groups


def find_runs(paths: Paths) -> list[Run]:
    """A path is a run's folder, or a file in it, or logs/<Env> or logs for all the runs there."""
    given = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    places = [Path(PATH.read(path, "RUN")) for path in given]
    found: dict[Path, RunFolder] = {}
    for path in places:
        below = [path.parent] if path.is_file() else [path, *path.glob("*"), *path.glob("*/*")]
        found |= {f.path.resolve(): f for f in map(RunFolder, sorted(below)) if f.metrics.exists()}
    # `logs/*` names text logs too, which do no harm beside real runs.
    if wrong := [path for path in places or [Path()] if not (found and path.exists())]:
        raise InputError(f"There is no run at {wrong[-1]}. A run is a folder in logs/<Env>/.")
    return [Run(folder, read_settings(folder.settings).values) for folder in found.values()]


def by_env(runs: Sequence[Run]) -> dict[str, list[Run]]:
    found: dict[str, list[Run]] = {}
    for run in runs:
        found.setdefault(run.settings.get("env", ""), []).append(run)
    return found


def grouped(runs: Sequence[Run], ignoring: Sequence[str] = ()) -> list[Group]:
    found: dict[str, tuple[dict[str, Any], list[Run]]] = {}
    for run in runs:
        own = {k: v for k, v in run.settings.items() if k not in (*INCIDENTAL, *ignoring)}
        if own.get("lr_schedule") in ("linear", "cosine"):  # which the budget shapes
            own["lr_schedule"] += f" to {run.settings.get('max_steps')}"
        found.setdefault(json.dumps(own, sort_keys=True), (own, []))[1].append(run)
    every = [own for own, _ in found.values()]
    # Many defaults follow from the preset, the mode or the workers. So a setting is named only if
    # it tells groups apart that the settings before it did not.
    names: list[str] = []
    kinds = 1
    for name in dict.fromkeys(
        ["preset", "mode", "workers", "algorithm", *(k for own in every for k in own)]
    ):
        distinct = len({repr([own.get(k) for k in (*names, name)]) for own in every})
        if distinct > kinds:
            names, kinds = [*names, name], distinct
    return [Group(group, {k: own.get(k) for k in names}) for own, group in found.values()]


def value_text(value: Any) -> str:
    if isinstance(value, tuple):
        return " ".join(map(str, value))
    return (
        "unset" if value is None else json.dumps(value) if isinstance(value, dict) else str(value)
    )
