"""trained_models/: the user's best model for each environment, shared by all their runs."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from a3c.envs.ids import atari_id, file_stem
from a3c.errors import InputError
from a3c.runs import dat
from a3c.runs.checkpoint import Checkpoint
from a3c.runs.files import writing
from a3c.runs.formatting import action_mode
from a3c.runs.locks import locked
from a3c.runs.selection import clearly_better
from a3c.settings import Settings
from a3c.settings.calls import without_modules
from a3c.settings.shipped import shipped

PRETRAINED = shipped("trained_models/pretrained")


def model_path(folder: str | Path, env_id: str) -> Path:
    return Path(folder) / f"{file_stem(env_id)}.dat"


def find(folder: str, env_id: str) -> Path:
    """The user's own model. A shipped one is used only with the default folder, or a mistyped
    folder would silently give a shipped model."""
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
    if atari_id(env_id):
        text += " To use a model of another id of this game, give its path and keep --env."
    raise InputError(text)


def load_incumbent(
    candidate: Checkpoint, folder: str, action_mode_is_fixed: bool
) -> Checkpoint | None:
    """The model in the folder that the candidate has to beat, if this run can play it."""
    with suppress(InputError):
        incumbent = dat.load(model_path(folder, candidate.env.id))
        if incumbent.spec.has_own_encoder:
            incumbent.network()  # raises if the class was not named, or has changed since
        return None if _incomparable(incumbent, candidate, action_mode_is_fixed) else incumbent
    return None


def offer(
    candidate: Checkpoint,
    folder: str,
    *,
    best_only: bool,
    beaten: Collection[str] = (),
    action_mode_is_fixed: bool = False,
) -> str | None:
    """Save the model if it is better than the one there. Returns a note if the two cannot be
    compared. `beaten` holds the fingerprints of models that it is known to be better than, and
    `action_mode_is_fixed` says that the user chose between greedy and sampled play."""
    path = model_path(folder, candidate.env.id)
    with writing(path), locked(path.with_name(f".{path.name}.lock"), wait=True):
        if path.exists():
            try:
                incumbent = dat.load(path)
            except InputError:
                return _left_alone(path, "cannot be read by this release")
            if reason := _incomparable(incumbent, candidate, action_mode_is_fixed):
                return _left_alone(path, reason)
            if incumbent.fingerprint not in beaten and not _replaces(
                incumbent, candidate, best_only
            ):
                return None
        dat.save(candidate, path)
    return None


def _replaces(incumbent: Checkpoint, candidate: Checkpoint, best_only: bool) -> bool:
    """By what the two files record. For a narrow lead, the evaluator plays more episodes."""
    old, new = incumbent.evaluation, candidate.evaluation
    if new and not best_only:
        return True
    if not (old and new):
        return not old and candidate.step > incumbent.step
    return clearly_better(
        new.selection_returns or [new.score], old.selection_returns or [old.score]
    )


def _incomparable(
    incumbent: Checkpoint, candidate: Checkpoint, action_mode_is_fixed: bool
) -> str | None:
    old, new = incumbent.env, candidate.env
    if incumbent.evaluation is None and not incumbent.provisional:
        return "has no score"
    for flag, before, now in [
        ("--env", old.id, new.id),
        ("--env-kwargs", old.kwargs, new.kwargs),
        ("--wrapper", without_modules(old.wrappers), without_modules(new.wrappers)),
        ("--skip-rate", old.atari, new.atari),
    ]:
        if before != now:
            return f"was scored with another {flag}"
    ours, theirs = candidate.spec, incumbent.spec
    same_observations = new.atari or ours.observations.same_space(theirs.observations)
    if ours.actions != theirs.actions or not same_observations:
        return f"is for other spaces ({theirs.observations}; {theirs.actions})"
    truncated = any(
        side.evaluation and side.evaluation.truncated for side in (incumbent, candidate)
    )
    # Not `episode_cap`, which looks the id up: the evaluator lacks those made up for functions.
    if truncated and old.max_episode_length != new.max_episode_length:
        return "was scored with another --max-episode-length"
    if (
        action_mode_is_fixed
        and incumbent.evaluation
        and incumbent.sampled not in (None, candidate.sampled)
    ):
        return f"was scored with {action_mode(incumbent.sampled)} actions"
    return None


def _left_alone(path: Path, reason: str) -> str:
    return (
        f"{path} {reason}, so it is left alone. This run's best model is best.dat in its folder. "
        "To let new models take that place, move the file or choose another --save-model-dir."
    )
