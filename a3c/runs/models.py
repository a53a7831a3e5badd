"""trained_models/: the user's best model for each environment, shared by all their runs."""

from pathlib import Path

from filelock import FileLock

from a3c.envs.ids import file_stem
from a3c.errors import InputError
from a3c.runs import checkpoint
from a3c.runs.checkpoint import Checkpoint
from a3c.runs.files import writing
from a3c.settings import Settings
from a3c.settings.shipped import shipped

PRETRAINED = shipped("trained_models/pretrained")


def model_path(folder: str | Path, env_id: str) -> Path:
    return Path(folder) / f"{file_stem(env_id)}.dat"


def find(folder: str, env_id: str) -> Path:
    """The user's own model. A shipped one stands in for it only in the default folder.

    Otherwise a mistyped folder would pass a shipped model off as the user's.
    """
    places = {"That folder has": Path(folder)}
    if Path(folder) == Path(Settings.load_model_dir):
        places["The shipped models are"] = PRETRAINED
    text = (
        f"There is no model at {model_path(folder, env_id)}. Train one with --env {env_id}, or "
        "look elsewhere with --load-model-dir."
    )
    for words, place in places.items():
        if (path := model_path(place, env_id)).exists():
            return path
        if present := sorted(path.stem for path in place.glob("*.dat")):
            text += f" {words} {', '.join(present[:10])}."
    raise InputError(text)


def offer(candidate: Checkpoint, folder: str, *, best_only: bool) -> str | None:
    """Save the model if it beats the one there. Returns a note if the two cannot be compared."""
    path = model_path(folder, candidate.task.id)
    with writing(path), FileLock(path.with_name(f".{path.name}.lock")):
        if path.exists():
            try:
                holder = checkpoint.load(path)
            except InputError:
                return _left_alone(path, "cannot be read by this release")
            if reason := _incomparable(holder, candidate):
                return _left_alone(path, reason)
            if not _replaces(holder, candidate, best_only):
                return None
        checkpoint.save(candidate, path)
    return None


def _replaces(holder: Checkpoint, candidate: Checkpoint, best_only: bool) -> bool:
    if holder.evaluation is None:  # a stand-in
        return candidate.evaluation is not None or candidate.step > holder.step
    if candidate.evaluation is None:
        return False
    return not best_only or candidate.evaluation.score > holder.evaluation.score


def _incomparable(holder: Checkpoint, candidate: Checkpoint) -> str | None:
    old, new = holder.task, candidate.task
    if holder.evaluation is None:
        return None if holder.stand_in else "has no score"
    if (old.id, old.kwargs) != (new.id, new.kwargs) or old.rules != new.rules:
        return "was scored on another --env, --env-kwargs or --skip-rate"
    cut = any(side.evaluation and side.evaluation.truncated for side in (holder, candidate))
    # Not `episode_cap`, which looks the id up: the evaluator lacks those made up for functions.
    if cut and old.max_episode_length != new.max_episode_length:
        return "was scored with another --max-episode-length"
    return None


def _left_alone(path: Path, reason: str) -> str:
    return (
        f"{path} {reason}, so it is left alone. This run's best model is best.dat in its folder. "
        "To let new models take that place, move the file or choose another --save-model-dir."
    )
