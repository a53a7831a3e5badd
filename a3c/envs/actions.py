"""Any action space, as plain data; and the way from a network's action to the environment's."""

import functools
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from gymnasium import spaces

from a3c.arrays import Array
from a3c.errors import InputError

_NO_BOUND = 1e30  # many environments write the largest float32 where they mean infinity
_MOST_OUTPUTS = 100_000
_MOST_RANGES = 6  # that a description lists


@dataclass(frozen=True)
class ActionSpec:
    """The network counts choices from 0, and takes a Box to run from -1 to 1."""

    kind: str  # the name of Gymnasium's space
    low: tuple[float, ...]  # of each entry
    high: tuple[float, ...]
    shape: tuple[int, ...] = ()
    dtype: str = "int64"
    masked: bool = field(default=False, compare=False)  # the environment gives action masks

    @classmethod
    def discrete(cls, count: int, start: int = 0) -> "ActionSpec":
        return cls("Discrete", (start,), (start + count - 1,))

    @classmethod
    def of(cls, space: spaces.Space[Any]) -> "ActionSpec":
        kind, low, high = _bounds(space)
        flat = (np.broadcast_to(bound, space.shape or ()).ravel().tolist() for bound in (low, high))
        low, high = map(tuple, flat)
        found = cls(kind, low, high, tuple(map(int, space.shape or ())), str(space.dtype))
        if not 0 < found.outputs <= _MOST_OUTPUTS:
            raise InputError(
                f"The action_space has {found.outputs:,} choices, and a3c takes 1 to "
                f"{_MOST_OUTPUTS:,}. Split it into a MultiDiscrete, or give an amount as a Box."
            )
        return found

    @property
    def continuous(self) -> bool:
        return self.kind == "Box"

    @property
    def counts(self) -> list[int]:
        """How many choices each entry has."""
        return [int(high - low) + 1 for low, high in zip(self.low, self.high, strict=True)]

    @functools.cached_property
    def outputs(self) -> int:
        return len(self.low) if self.continuous else sum(self.counts)

    def space(self) -> spaces.Space[Any]:
        """As the network has it."""
        if self.continuous:
            return spaces.Box(-1, 1, (len(self.low),), np.float32)
        if self.kind == "Discrete":
            return spaces.Discrete(self.outputs)
        return spaces.MultiDiscrete(self.counts)

    def unpack(self, action: Any) -> Any:
        """The environment's form of an action, always within its space."""
        if self.kind == "Discrete":
            return int(action + self.low[0])
        low, high, centre, radius = self.scaling
        value = (centre + radius * action).clip(low, high) if self.continuous else low + action
        return value.astype(self.dtype).reshape(self.shape)

    def pack_mask(self, mask: Any) -> Array:
        """One bool for each of the network's outputs. None allows every action."""
        if mask is None:
            return np.ones(self.outputs, bool)
        nested = isinstance(mask, tuple | list) and any(np.ndim(part) for part in mask[:1])
        flat = np.concatenate(mask, axis=None) if nested else np.ravel(mask)
        if flat.shape != (self.outputs,) or not ((flat == 0) | (flat == 1)).all():
            raise InputError(
                f"An action mask for {self} must be {self.outputs} values, each 1 (allowed) or 0. "
                f"This one is {mask!r:.200}. To train without masks, remove it in a wrapper."
            )
        if not np.logical_or.reduceat(packed := flat.astype(bool), self._offsets).all():
            raise InputError(
                "An action mask allows no action, though the episode has not ended. End the "
                "episode there, or allow an action that does nothing."
            )
        return packed

    def allowed(self, action: Any, mask: Array) -> Any:
        """Each entry of the action that the mask forbids is replaced by one that it allows."""
        entries = zip(np.ravel(action), np.split(mask, self._offsets[1:]), strict=True)
        chosen = [k if own[k] else np.flatnonzero(own)[k % own.sum()] for k, own in entries]
        return np.reshape(chosen, np.shape(action))

    @functools.cached_property
    def _offsets(self) -> Array:
        return np.cumsum([0, *self.counts[:-1]])

    @functools.cached_property
    def scaling(self) -> tuple[Array, ...]:
        """The low, high, centre and radius of each entry. With a bound missing, the radius is 1."""
        low, high = np.array(self.low), np.array(self.high)
        bounded = (low > -_NO_BOUND) & (high < _NO_BOUND)
        centre = np.where(bounded, (low + high) / 2, np.clip(0, low + 1, high - 1))
        return low, high, centre, np.where(bounded, (high - low) / 2, 1)

    def __str__(self) -> str:
        if self.continuous:
            return f"Box{self.shape}{self._ranges()}"
        if self.kind == "Discrete":
            return f"Discrete({self.outputs}{f', start={self.low[0]}' if self.low[0] else ''})"
        return f"{self.kind}({len(self.low) if self.kind == 'MultiBinary' else self.counts})"

    def _ranges(self) -> str:
        """One range if all entries share it, or else each entry's."""
        if max(-min(self.low), max(self.high)) >= _NO_BOUND:
            return ""
        ranges = [f"[{low:g}, {high:g}]" for low, high in zip(self.low, self.high, strict=True)]
        if len(set(ranges)) == 1:
            return f" in {ranges[0]}"
        return " in " + ", ".join(ranges[:_MOST_RANGES] + ["..."] * (len(ranges) > _MOST_RANGES))


def _bounds(space: spaces.Space[Any]) -> tuple[str, Any, Any]:
    if isinstance(space, spaces.Discrete):
        return "Discrete", space.start, space.start + space.n - 1
    if isinstance(space, spaces.MultiDiscrete):
        return "MultiDiscrete", space.start, space.start + space.nvec - 1
    if isinstance(space, spaces.MultiBinary):
        return "MultiBinary", 0, 1
    if isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.floating):
        low, high = (
            np.clip(x.astype(float), -_NO_BOUND, _NO_BOUND) for x in (space.low, space.high)
        )
        return "Box", low, high
    raise InputError(
        f"The action_space is {space!s:.200}, which a3c cannot take. Make it a Discrete, a "
        "MultiDiscrete (for several whole numbers), a MultiBinary or a Box of floats. "
        "gymnasium.wrappers.TransformAction can turn that into what the environment wants."
    )
