"""Any observation space, as plain data; and any observation, as the one array a network takes."""

import functools
import math
import operator
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import cv2
import numpy as np
from gymnasium import spaces

from a3c.arrays import Array
from a3c.envs.spaces import Path, leaves, to_json
from a3c.errors import InputError

LONGEST_SIDE = 64  # larger images are shrunk to this
_MOST_CHANNELS = 32
_SHORTEST_SIDE = 4  # a Box that is narrower is a table, and no image
_SMALLEST_CAMERA = 32  # a Box with no side shorter is an image, whatever its range
_MOST_NUMBERS = 100_000


class Part(NamedTuple):
    """One Box, Discrete or the like, at a `path` of keys inside any Dicts and Tuples."""

    kind: str  # numbers, choices, image, raw (left as it is), or frames from our own Atari code
    shape: tuple[int, ...]  # as the environment gives it
    path: Path = ()
    ranges: tuple[tuple[int, int], ...] = ()  # of each choice: its first value, and how many

    @property
    def channels_first(self) -> bool:
        return len(self.shape) == 3 and self.shape[0] < min(self.shape[1:])

    @property
    def image_shape(self) -> tuple[int, ...]:
        """Height, width and channels."""
        return (*self.shape[1:], self.shape[0]) if self.channels_first else (*self.shape, 1)[:3]

    @property
    def packed_shape(self) -> tuple[int, ...]:
        if self.kind != "image":
            return (sum(count for _, count in self.ranges) or math.prod(self.shape),)
        *sides, channels = self.image_shape
        return (*(min(side, LONGEST_SIDE) for side in sides), channels)

    def of(self, observation: Any) -> Any:
        return functools.reduce(operator.getitem, self.path, observation)

    def pack(self, observation: Any) -> Array:
        try:
            value = np.asarray(self.of(observation))
            if value.shape != self.shape or value.dtype.kind not in "biuf":
                raise ValueError(f"it is {value.dtype} of shape {value.shape}")
            return self._one_hot(value) if self.kind == "choices" else self._shrunk(value)
        except (LookupError, TypeError, ValueError) as error:
            cause = "it is missing" if isinstance(error, LookupError | TypeError) else error
            raise InputError(
                f"{_name(self.path)} should be {self}, as observation_space says, but {cause}."
            ) from None

    def _one_hot(self, value: Array) -> Array:
        hot, offset = np.zeros(self.packed_shape, np.float32), 0
        for choice, (first, count) in zip(value.ravel().tolist(), self.ranges, strict=True):
            if choice not in range(first, first + count):
                raise ValueError(f"{choice} is not one of {first} to {first + count - 1}")
            hot[offset + int(choice) - first] = 1
            offset += count
        return hot

    def _shrunk(self, value: Array) -> Array:
        if self.kind != "image":
            return value
        image = np.moveaxis(value, 0, 2) if self.channels_first else value
        if max(image.shape[:2]) <= LONGEST_SIDE:
            return image
        height, width, _ = self.packed_shape
        layers = cv2.split(image.astype(np.float32, order="C"))  # resize takes four at most
        small = [cv2.resize(x, (width, height), interpolation=cv2.INTER_AREA) for x in layers]
        return np.stack(small, axis=2)

    def __str__(self) -> str:
        if self.kind == "choices":
            counts = [count for _, count in self.ranges]
            return f"MultiDiscrete({counts})" if self.shape else f"Discrete({counts[0]})"
        if self.kind == "image" and math.prod(self.packed_shape) < math.prod(self.shape):
            return "image{} resized to {}x{}".format(self.shape, *self.packed_shape)
        return f"{'image' if self.kind in ('image', 'frames') else 'Box'}{self.shape}"


@dataclass(frozen=True)
class ObservationSpec:
    parts: tuple[Part, ...]  # in the order in which they are packed
    dtype: str = "float32"  # of a packed observation
    ignored: tuple[str, ...] = field(default=(), compare=False)  # parts that no network can take
    space: str | None = field(default=None, compare=False)  # as JSON, for the user's own encoder

    @classmethod
    def of(cls, space: spaces.Space[Any]) -> "ObservationSpec":
        """For the built-in encoder."""
        found = cls._of(space, _kind)
        count = found.size("numbers") + found.size("choices")
        if count > _MOST_NUMBERS:
            raise InputError(
                f"An observation makes {count:,} inputs, and the limit is {_MOST_NUMBERS:,}. Each "
                "value of a Discrete is an input of its own, so give an amount as a Box. An image "
                f"does not count, if it has finite bounds and at most {_MOST_CHANNELS} channels."
            )
        return found

    @classmethod
    def raw(cls, space: spaces.Space[Any], standardise: bool = False) -> "ObservationSpec":
        """For the user's own encoder: nothing is resized, and only floats may be standardised."""

        def kind(part: Part, leaf: Any) -> str:
            return "numbers" if standardise and np.issubdtype(leaf.dtype, np.floating) else "raw"

        return replace(cls._of(space, kind), space=to_json(space))

    @classmethod
    def _of(cls, space: spaces.Space[Any], kind: Callable[[Part, Any], str]) -> "ObservationSpec":
        parts, ignored = [], []
        for path, leaf in leaves(space):
            if any(type(key) not in (str, int) for key in path):  # a file holds only plain values
                raise InputError(f"{_name(path)} has a key that is not a string. Use strings.")
            if isinstance(leaf, spaces.Discrete | spaces.MultiDiscrete):
                counts = leaf.n if isinstance(leaf, spaces.Discrete) else leaf.nvec
                ranges = zip(np.ravel(leaf.start).tolist(), np.ravel(counts).tolist(), strict=True)
                parts.append(Part("choices", np.shape(counts), path, tuple(ranges)))
            elif isinstance(leaf, spaces.Box | spaces.MultiBinary):
                part = Part("", tuple(map(int, leaf.shape)), path)
                parts.append(part._replace(kind=kind(part, leaf)))
            else:
                ignored.append(f"{_keys(path)} {type(leaf).__name__}".strip())
        if not any(math.prod(part.shape) for part in parts):
            raise InputError(
                f"The observation_space is {', '.join(ignored) or 'empty'}, which a3c cannot take. "
                "Make it a Box, Discrete, MultiDiscrete or MultiBinary, or a Dict or Tuple of "
                "those; pad whatever varies in length. gymnasium.wrappers.TransformObservation can "
                "do that."
            )
        order = ["numbers", "choices", "image", "raw", ""]
        return cls(tuple(sorted(parts, key=lambda p: order.index(p.kind))), ignored=tuple(ignored))

    @classmethod
    def frames(cls, shape: tuple[int, ...], dtype: str) -> "ObservationSpec":
        return cls((Part("frames", shape),), dtype)

    def for_space(self, space: spaces.Space[Any]) -> "ObservationSpec":
        """A stored model keeps its own way of packing, as long as that fits the space."""
        return self if self.same_space(other := self._of(space, lambda *_: "")) else other

    def same_space(self, other: "ObservationSpec") -> bool:
        return {part[1:] for part in self.parts} == {part[1:] for part in other.parts}

    @property
    def atari(self) -> bool:
        return self.parts[0].kind == "frames"

    @property
    def standardised(self) -> bool:
        return any(part.kind not in ("frames", "raw") for part in self.parts)

    @property
    def shape(self) -> tuple[int, ...]:
        """Of a packed observation."""
        if self.atari:
            return self.parts[0].shape
        return (sum(math.prod(part.packed_shape) for part in self.parts),)

    def size(self, kind: str) -> int:
        return sum(math.prod(part.packed_shape) for part in self.parts if part.kind == kind)

    def unbatched(self, observations: Any) -> list[Any]:
        """A batch's observations one by one, or nothing if this is a single observation. A batch is
        a list of observations, or has a first axis more in each part."""
        first = self.parts[0]
        if isinstance(observations, list) and first.path and not np.isscalar(observations[0]):
            return observations
        with suppress(LookupError, TypeError, ValueError):
            if len(shape := np.shape(first.of(observations))) == len(first.shape) + 1:
                return [_row(observations, index, first.path) for index in range(shape[0])]
        return []

    def pack(self, observation: Any) -> Array:
        pieces = [part.pack(observation) for part in self.parts]
        return pieces[0] if self.atari else np.concatenate(pieces, axis=None, dtype=np.float32)

    def __str__(self) -> str:
        return "; ".join(f"{_keys(part.path)} {part}".strip() for part in self.parts)


def _row(batch: Any, index: int, nested: object) -> Any:
    if isinstance(batch, Mapping):
        return {key: _row(value, index, nested) for key, value in batch.items()}
    if nested and isinstance(batch, tuple) and not isinstance(batch[0], str):
        return tuple(_row(value, index, nested) for value in batch)
    return batch[index]


def _kind(part: Part, space: spaces.Box | spaces.MultiBinary) -> str:
    is_image = _is_shaped_like_an_image(part, space) and _holds_pixels(part, space)
    return "image" if is_image else "numbers"


def _is_shaped_like_an_image(part: Part, space: spaces.Box | spaces.MultiBinary) -> bool:
    if len(part.shape) > 3 and max(part.shape) > _MOST_CHANNELS:
        raise InputError(
            f"{_name(part.path)} has the shape {part.shape}, and an image has at most three axes. "
            "The policy is recurrent, so drop any frame stacking, or stack along the channels."
        )
    if len(part.shape) not in (2, 3):
        return False
    if len(part.shape) == 2 and isinstance(space, spaces.Box):
        # Pixels all have one range. A table's columns do not, and each needs a scale of its own.
        bounds = np.unique([space.low, space.high])
        if len(bounds) > 2 or not np.isfinite(bounds).all():
            return False
    *sides, channels = part.image_shape
    return min(sides) >= _SHORTEST_SIDE and channels <= _MOST_CHANNELS


def _holds_pixels(part: Part, space: spaces.Box | spaces.MultiBinary) -> bool:
    """Pixels share a scale. In a table, one large column would then make the others negligible."""
    if isinstance(space, spaces.MultiBinary):
        return True
    low, high = (-1, 1) if np.issubdtype(space.dtype, np.floating) else (-128, 255)
    large = min(part.image_shape[:2]) >= _SMALLEST_CAMERA or math.prod(part.shape) > _MOST_NUMBERS
    eight_bit = (space.low == 0).all() and (space.high == 255).all()
    return large or bool(eight_bit) or bool(low <= space.low.min() and space.high.max() <= high)


def _keys(path: Path) -> str:
    return "".join(f"[{key!r}]" for key in path)


def _name(path: Path) -> str:
    return f"The observation{_keys(path)}"
