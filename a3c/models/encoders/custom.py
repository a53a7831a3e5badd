"""The user's own nn.Module as the encoder, under the contract of Stable-Baselines3's extractors."""

import copy
import math
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from a3c.arrays import Array
from a3c.envs import user_code
from a3c.envs.boundary import Boundary, EnvError
from a3c.envs.spaces import Path, from_json, leaves
from a3c.errors import InputError
from a3c.models.encoders.base import Encoder
from a3c.models.normalisation import standardisation
from a3c.models.spec import ModelSpec


class CustomEncoder(Encoder):
    """As in Stable-Baselines3, the module gets float32 tensors. Discrete values are one-hot, and an
    image of uint8 has its channels first and is divided by 255."""

    capturable = False  # the module may read a tensor's value in Python
    mean: Tensor
    scale: Tensor

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        self._observations = observations = spec.observations
        self._space = from_json(observations.space) if observations.space else _frames(spec)
        self._images = {path: _channels_last(s) for path, s in leaves(self._space) if _is_image(s)}
        self.register_buffer("mean", torch.zeros(observations.size("numbers")))
        self.register_buffer("scale", torch.ones(observations.size("numbers")))
        name, make = f"--encoder {spec.encoder}", encoder_class(spec.encoder)
        try:
            with Boundary(), torch.no_grad():
                self.module = make(
                    self._as_given(self._space), **copy.deepcopy(spec.encoder_kwargs)
                )
                # This also gives lazy layers their parameters.
                found = self(torch.zeros(2, *observations.shape), torch.zeros(2))
        except EnvError as error:
            text = f"{name} raised {error}".partition(f" ({__file__}")[0]
            if isinstance(self._space, spaces.Dict | spaces.Tuple):
                text += (
                    f" The observations are a {type(self._space).__name__}, so forward() is given "
                    "one of tensors. For a single tensor, add --wrapper FlattenObservation."
                )
            raise InputError(text) from None
        if not isinstance(size := getattr(self.module, "features_dim", None), int | np.integer):
            raise InputError(f"{name} must set self.features_dim to the number of its outputs.")
        self.features_dim = int(size)
        if not isinstance(found, Tensor) or found.shape != (2, size):
            what = f"the shape {list(found.shape)}" if isinstance(found, Tensor) else type(found)
            raise InputError(
                f"{name} must return the shape [2, {size}] for 2 observations, not {what}."
            )

    def standardise_by(self, moments: Array) -> None:
        if count := len(self.mean):  # the numbers are packed first
            mean, scale, _ = standardisation(moments, self._observations)
            self.mean.copy_(torch.from_numpy(mean[:count]))
            self.scale.copy_(torch.from_numpy(scale[:count]))

    def forward(self, observations: Tensor, previous_actions: Tensor) -> Tensor:
        packed = observations.flatten(1).to(torch.float32, copy=True)  # the module may change it
        packed[:, : len(self.mean)].sub_(self.mean).mul_(self.scale)
        parts, pieces = self._observations.parts, {}
        sizes = [math.prod(part.packed_shape) for part in parts]
        for part, piece in zip(parts, packed.split(sizes, 1), strict=True):
            if part.kind != "choices":
                piece = piece.reshape(-1, *part.shape)
            if part.path in self._images:
                piece = (piece.permute(0, 3, 1, 2) if self._images[part.path] else piece) / 255
            pieces[part.path] = piece.contiguous()
        features: Tensor = self.module(_nested(self._space, pieces))
        return features

    def _as_given(self, space: spaces.Space[Any], path: Path = ()) -> spaces.Space[Any]:
        """The space that the module is told of."""
        if isinstance(space, spaces.Dict):
            return spaces.Dict([(k, self._as_given(v, (*path, k))) for k, v in space.items()])
        if isinstance(space, spaces.Tuple):
            return spaces.Tuple(self._as_given(v, (*path, k)) for k, v in enumerate(space))
        if self._images.get(path) and space.shape:
            return spaces.Box(0, 255, (space.shape[2], *space.shape[:2]), np.uint8)
        return space


def encoder_class(reference: str) -> Any:
    found = user_code.lookup(reference, "--encoder")
    if not (isinstance(found, type) and issubclass(found, nn.Module)):
        raise InputError(f"--encoder {reference} must be a subclass of torch.nn.Module.")
    return found


def _frames(spec: ModelSpec) -> spaces.Space[Any]:
    if spec.observations.dtype == "uint8":
        return spaces.Box(0, 255, spec.observations.shape, np.uint8)
    return spaces.Box(-np.inf, np.inf, spec.observations.shape, np.float32)


def _is_image(space: spaces.Space[Any]) -> bool:
    if not (isinstance(space, spaces.Box) and len(space.shape) == 3 and space.dtype == np.uint8):
        return False
    return bool((space.low == 0).all() and (space.high == 255).all())


def _channels_last(image: spaces.Space[Any]) -> bool:
    return bool(np.argmin(image.shape or ()))


def _nested(space: spaces.Space[Any], pieces: dict[Path, Tensor], path: Path = ()) -> Any:
    if isinstance(space, spaces.Dict):
        return {key: _nested(inner, pieces, (*path, key)) for key, inner in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(_nested(inner, pieces, (*path, key)) for key, inner in enumerate(space))
    return pieces[path]
