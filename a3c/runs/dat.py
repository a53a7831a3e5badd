"""Reading and writing .dat files. They hold tensors and plain values, so loading runs no code."""

import io
import math
import pickle
import warnings
import zipfile
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from a3c.envs.actions import ActionSpec
from a3c.envs.atari.classic import YEARS
from a3c.envs.atari.crops import Crop
from a3c.envs.atari.player import Player
from a3c.envs.config import EnvConfig
from a3c.envs.observations import ObservationSpec, Part
from a3c.errors import InputError, RunError
from a3c.learning.objectives import objective_for
from a3c.models.network import Network
from a3c.models.normalisation import no_moments
from a3c.models.spec import ModelSpec
from a3c.runs import legacy, migration
from a3c.runs.checkpoint import Checkpoint, Evaluation, Progress
from a3c.runs.files import replace_file
from a3c.settings import parse
from a3c.settings.kinds import choice, whole
from a3c.version import __version__

FORMAT, FORMAT_VERSION = "a3c-checkpoint", 2

# The keys of each dict in a file. A change here needs a new version, and a migration.
_KEYS: dict[type, str] = {
    Checkpoint: "spec weights env preset step earlier_steps seconds return_moments "
    "observation_moments longest_episode sampled evaluation progress provisional",
    ModelSpec: "observations actions encoder encoder_kwargs core core_kwargs hidden_size "
    "skip_connection state_independent_std separate_critic algorithm curiosity heads",
    ObservationSpec: "parts dtype ignored space",
    Part: "kind shape path ranges",
    ActionSpec: "kind low high shape dtype masked",
    EnvConfig: "id kwargs max_episode_length wrappers log_info fallback_cap max_copies "
    "skip_rate frames crop player frame_stats six_actions always_fires sticky_serve",
    Crop: "crop1 crop2 dimension2",
    Player: "grey scenery",
    Evaluation: "score episodes truncated interval returns selection_returns success_rate",
    Progress: "updates episodes moments objective_state target_weights",
}


def save(checkpoint: Checkpoint, path: Path) -> None:
    content = {"format": FORMAT, "version": FORMAT_VERSION, "written_by": __version__}
    content |= _encode(checkpoint)
    if checkpoint.observation_moments is not None:
        content["observation_moments"] = torch.from_numpy(checkpoint.observation_moments)
    if not _is_finite(content):
        raise RunError(f"Refusing to write {path}: the model holds values that are not finite.")
    torch.save(content, buffer := io.BytesIO())
    replace_file(path, buffer.getvalue())


def load(path: Path, env: str | None = None, env_config: str | None = None) -> Checkpoint:
    """`env` and `env_config` supply what a file of rl_a3c_pytorch does not record."""
    content, zipped = _read(path)
    is_legacy = legacy.is_legacy(content)
    if not (is_legacy or (isinstance(content, dict) and str(content.get("format")) == FORMAT)):
        raise InputError(f"{path} is a torch file, but not a model of a3c or rl_a3c_pytorch.")
    try:
        if not is_legacy and content["version"] > FORMAT_VERSION:
            raise InputError(
                f"{path} is in format {content['version']}, from a3c {content['written_by']}; "
                f"this is a3c {__version__}, which reads up to {FORMAT_VERSION}. Upgrade a3c."
            )
        if not _is_finite(content):
            raise ValueError("it holds values that are not finite")
        if is_legacy:
            return _checked(legacy.checkpoint(content, path, env, env_config, zipped=zipped))
        return _checked(_decode_checkpoint(migration.upgraded(content)))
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
        raise InputError(f"{path} is incomplete, or is not a model that torch saved.") from None


def _encode(value: Any) -> Any:
    if keys := _KEYS.get(type(value)):
        return {key: _encode(getattr(value, key)) for key in keys.split()}
    return tuple(map(_encode, value)) if isinstance(value, tuple) else value


def _decode(kind: type, plain: Any, **decoded: Any) -> Any:
    return plain and kind(**{key: plain[key] for key in _KEYS[kind].split()} | decoded)


def _decode_checkpoint(content: dict[str, Any]) -> Any:
    spec, env, moments = content["spec"], content["env"], content["observation_moments"]
    parts = tuple(_decode(Part, part) for part in spec["observations"]["parts"])
    observations = _decode(ObservationSpec, spec["observations"], parts=parts)
    actions = _decode(ActionSpec, spec["actions"])
    return _decode(
        Checkpoint,
        content,
        spec=_decode(ModelSpec, spec, observations=observations, actions=actions),
        env=_decode(
            EnvConfig, env, crop=_decode(Crop, env["crop"]), player=_decode(Player, env["player"])
        ),
        seconds=float(content["seconds"]),
        return_moments=tuple(map(float, content["return_moments"])),
        observation_moments=None if moments is None else moments.double().numpy(),
        evaluation=_decode(Evaluation, content["evaluation"]),
        progress=_decode(Progress, content["progress"]),
    )


def _checked(saved: Checkpoint) -> Checkpoint:
    spec, env, moments = saved.spec, saved.env, saved.observation_moments
    try:
        parse({"preset": saved.preset, "core": spec.core, "hidden_size": spec.hidden_size})
        parse({"algorithm": spec.algorithm, "memory_length": spec.core_kwargs.get("memory_length")})
        parse({"env": env.id, "env_kwargs": env.kwargs, "skip_rate": env.skip_rate})
        parse({"max_episode_length": env.max_episode_length, "wrapper": env.wrappers})
        choice("player", "pair", *YEARS).read(env.frames, "frames")
        if env.player:
            whole(0, 255).read(env.player.grey, "the player's grey level")
            if not all(isinstance(pixel, int) for pixel in env.player.scenery):
                raise ValueError("the player's scenery is not a list of pixels")
        whole(1, 10**9).read(env.fallback_cap, "fallback_cap")
        for name in ("step", "earlier_steps"):
            whole(0, 10**18).read(getattr(saved, name), name)
    except InputError as error:
        raise ValueError(str(error).strip("-.")) from None
    expected = saved.weights  # the user's own encoder is checked once the user has named it
    if not spec.has_own_encoder:
        # The meta device has shapes and no memory, so a file's claims are checked at no cost.
        with torch.device("meta"):
            expected = Network(spec, "meta").state_dict()
    for name in expected | saved.weights:
        if (found := list(saved.weights[name].shape)) != list(expected[name].shape):
            raise ValueError(f"{name} is {found}, not {list(expected[name].shape)}")
    if objective_for(spec).heads != spec.heads:
        raise ValueError("its heads do not fit its actions")
    if moments is not None and moments.shape != no_moments(spec.observations).shape:
        raise ValueError("its observation_moments do not fit its observations")
    return saved


def _is_finite(value: Any, key: Any = "") -> bool:
    """The user's own encoder may hold infinities, as in a causal mask."""
    if isinstance(value, Tensor):
        if value.numel() * value.element_size() > value.untyped_storage().nbytes():
            raise ValueError(f"a tensor claims the shape {list(value.shape)} without the data")
        return bool(
            (~value.isnan() if str(key).startswith("encoder.module.") else value.isfinite()).all()
        )
    if isinstance(value, dict):
        return all(map(_is_finite, value.values(), value))
    if isinstance(value, list | tuple):
        return all(map(_is_finite, value))
    return not isinstance(value, float) or math.isfinite(value)
