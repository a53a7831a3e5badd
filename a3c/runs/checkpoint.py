"""The .dat format: tensors and plain values only, so that loading one never runs code."""

import hashlib
import io
import math
import pickle
import warnings
import zipfile
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from a3c.arrays import Array
from a3c.envs.actions import Actions
from a3c.envs.crops import Crop
from a3c.envs.frames import CLASSIC_STYLES, FrameStats
from a3c.envs.observations import Observations, Part
from a3c.envs.task import Task
from a3c.errors import InputError, RunError
from a3c.learning.network import ActorCritic, Architecture
from a3c.learning.normalisation import no_moments
from a3c.runs import legacy, migration
from a3c.runs.files import replace_file
from a3c.settings import parse
from a3c.settings.kinds import choice, whole
from a3c.version import __version__

FORMAT = "a3c-checkpoint"
FORMAT_VERSION = 2


@dataclass(frozen=True)
class Evaluation:
    score: float  # the mean of `returns`
    episodes: int
    truncated: int
    # Format 1 has none of the following, and its score is the highest of many noisy means.
    interval: tuple[float, float] | None = None  # 95%
    returns: tuple[float, ...] = ()  # of episodes that played no part in choosing this model
    selection_returns: tuple[float, ...] = ()  # of those that did


@dataclass(frozen=True)
class Progress:
    """What --resume needs beside the weights."""

    updates: int
    games: int
    moments: dict[str, dict[str, Tensor]]  # by kind of moment, then by parameter


@dataclass(frozen=True)
class Checkpoint:
    model: ActorCritic
    task: Task
    step: int = 0
    seconds: float = 0.0
    return_moments: tuple[float, ...] = ()  # what the scale of rewards follows
    evaluation: Evaluation | None = None
    progress: Progress | None = None
    stand_in: bool = False  # a run's best model, though the run stopped before evaluating it
    foreign: bool = False  # read from a file of rl_a3c_pytorch
    sampled: bool | None = None  # how it was scored, and so plays; None is unknown, and greedy
    observation_moments: Array | None = None  # outside Atari: see learning/normalisation.py
    episode_length: float | None = None  # the mean in training, by which a stall is told

    @property
    def fingerprint(self) -> str:
        """The same for every copy of these weights."""
        return hashlib.sha256(self.model.weights.numpy(force=True).tobytes()).hexdigest()


def save(checkpoint: Checkpoint, path: Path) -> None:
    task, evaluation, progress = checkpoint.task, checkpoint.evaluation, checkpoint.progress
    moments = checkpoint.observation_moments
    content = {
        "format": FORMAT,
        "version": FORMAT_VERSION,
        "written_by": __version__,
        "architecture": _plain(checkpoint.model.architecture),
        "task": {**asdict(task), "crop": task.crop and list(task.crop)},
        "weights": {name: value.cpu() for name, value in checkpoint.model.state_dict().items()},
        "step": checkpoint.step,
        "seconds": checkpoint.seconds,
        "return_moments": checkpoint.return_moments,
        "evaluation": evaluation and vars(evaluation),
        "progress": progress and vars(progress),
        "stand_in": checkpoint.stand_in,
        "sampled": checkpoint.sampled,
        "observation_moments": None if moments is None else torch.from_numpy(moments),
        "episode_length": checkpoint.episode_length,
    }
    if not _is_finite(content):
        raise RunError(f"Refusing to write {path}: the model holds values that are not finite.")
    buffer = io.BytesIO()
    torch.save(content, buffer)
    replace_file(path, buffer.getvalue())


def load(path: Path, env: str | None = None, env_config: str | None = None) -> Checkpoint:
    """`env` and `env_config` stand in for what a file of rl_a3c_pytorch does not record."""
    content, zipped = _read(path)
    foreign = legacy.is_legacy(content)
    if not (foreign or (isinstance(content, dict) and str(content.get("format")) == FORMAT)):
        raise InputError(f"{path} is a torch file, but not a model of a3c or rl_a3c_pytorch.")
    try:
        if not foreign and content["version"] > FORMAT_VERSION:
            raise InputError(
                f"{path} is in format {content['version']}, from a3c {content['written_by']}; "
                f"this is a3c {__version__}, which reads up to {FORMAT_VERSION}. Upgrade a3c."
            )
        if not _is_finite(content):
            raise ValueError("it holds values that are not finite")
        if foreign:
            architecture, weights = legacy.convert(content)
            task = legacy.task_for(path, architecture, env, env_config, zipped=zipped)
            return Checkpoint(_model(architecture, weights), task, foreign=True)
        return _checkpoint(migration.upgraded(content))
    except InputError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, RuntimeError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else str(error).split("\n")[0]
        raise InputError(f"{path} is damaged: {cause:.200}.") from None


def _read(path: Path) -> tuple[Any, bool]:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read the model {path}: {error.strerror}.") from None
    if not data:
        raise InputError(f"{path} is empty, where a model was expected.")
    zipped = data.startswith(b"PK")
    try:
        # torch stores and never compresses, so a file that unpacks to more than itself is a bomb.
        entries = zipfile.ZipFile(io.BytesIO(data)).infolist() if zipped else []
        if sum(entry.file_size for entry in entries) > len(data):
            raise ValueError
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return torch.load(io.BytesIO(data), map_location="cpu", weights_only=True), zipped
    except Exception as error:  # a parser of arbitrary bytes may raise anything
        if isinstance(error, pickle.UnpicklingError) and "GLOBAL" in str(error):
            raise InputError(
                f"{path} holds pickled Python objects, and a3c loads only tensors. Nothing was run."
            ) from None
        raise InputError(f"{path} is cut off, or is not a model that torch saved.") from None


def _checkpoint(content: dict[str, Any]) -> Checkpoint:
    shape, game = content["architecture"], content["task"]
    try:
        parse({name: shape[name] for name in ("preset", "core", "hidden_size")})
        parse({name: game[name] for name in ("skip_rate", "max_episode_length")})
        parse({"env": game["id"], "env_kwargs": game["kwargs"]})
        choice("fast", *CLASSIC_STYLES.values()).read(game["frames"], "frames")
        whole(1, 10**9).read(game["fallback_cap"], "fallback_cap")
        step = whole(0, 10**18).read(content["step"], "step")
    except InputError as error:
        raise ValueError(str(error).strip("-.")) from None
    crop = game["crop"] and Crop(*game["crop"])
    evaluation, progress = content["evaluation"], content["progress"]
    model, moments = (
        _model(_architecture(shape), content["weights"]),
        content["observation_moments"],
    )
    if moments is not None and moments.shape != no_moments(model.architecture.observations).shape:
        raise ValueError("its observation_moments do not fit its observations")
    return Checkpoint(
        model,
        Task(**{**game, "crop": crop, "stats": FrameStats(**game["stats"])}),
        step,
        float(content["seconds"]),
        tuple(map(float, content["return_moments"])),
        evaluation and Evaluation(**evaluation),
        progress and Progress(**progress),
        bool(content["stand_in"]),
        sampled=None if content["sampled"] is None else bool(content["sampled"]),
        observation_moments=None if moments is None else moments.double().numpy(),
        episode_length=content["episode_length"] and float(content["episode_length"]),
    )


def _plain(architecture: Architecture) -> dict[str, Any]:
    parts = [part._asdict() for part in architecture.observations.parts]
    return {**asdict(architecture), "observations": parts}


def _architecture(plain: dict[str, Any]) -> Architecture:
    observations = Observations(tuple(Part(**part) for part in plain["observations"]))
    spaces: dict[str, Any] = {"observations": observations, "actions": Actions(**plain["actions"])}
    return Architecture(**plain | spaces)


def _model(architecture: Architecture, weights: dict[str, Tensor]) -> ActorCritic:
    # The meta device has shapes and no memory, so a file's claims are checked at no cost.
    with torch.device("meta"):
        expected = ActorCritic(architecture, "meta").state_dict()
    for name, tensor in expected.items():
        if weights[name].shape != tensor.shape:
            raise ValueError(f"{name} is {list(weights[name].shape)}, not {list(tensor.shape)}")
    with torch.random.fork_rng(devices=[]):
        model = ActorCritic(architecture)
    model.load_state_dict(weights)
    return model


def _is_finite(value: Any) -> bool:
    if isinstance(value, Tensor):
        if value.numel() * value.element_size() > value.untyped_storage().nbytes():
            raise ValueError(f"a tensor claims the shape {list(value.shape)} without the data")
        return bool(value.isfinite().all())
    if isinstance(value, dict | list | tuple):
        return all(map(_is_finite, value.values() if isinstance(value, dict) else value))
    return not isinstance(value, float) or math.isfinite(value)
