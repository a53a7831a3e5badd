"""Walking through nested Gymnasium spaces, and storing a space as JSON."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

from a3c.arrays import Array

Path = tuple[Any, ...]  # of keys, into Dicts and Tuples


def leaves(space: spaces.Space[Any], path: Path = ()) -> Iterator[tuple[Path, spaces.Space[Any]]]:
    if isinstance(space, spaces.Tuple):
        for index, inner in enumerate(space.spaces):
            yield from leaves(inner, (*path, index))
    elif isinstance(space, spaces.Dict):
        for key in sorted(space.spaces, key=str):
            yield from leaves(space[key], (*path, key))
    else:
        yield path, space


def to_json(space: spaces.Space[Any]) -> str:
    """Parts that no network can take are left out."""
    return json.dumps(_plain(space))


def from_json(text: str) -> spaces.Space[Any]:
    return _space(*json.loads(text))


def _plain(space: spaces.Space[Any]) -> list[Any] | None:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        is_dict = isinstance(space, spaces.Dict)
        items = space.items() if isinstance(space, spaces.Dict) else enumerate(space)
        inner = [(key, plain) for key, each in items if (plain := _plain(each))]
        return ["Dict" if is_dict or len(inner) < len(space) else "Tuple", inner] if inner else None
    if isinstance(space, spaces.Box):
        return ["Box", _bound(space.low), _bound(space.high), space.shape, str(space.dtype)]
    if isinstance(space, spaces.Discrete):
        return ["Discrete", int(space.n), int(space.start)]
    if isinstance(space, spaces.MultiDiscrete):
        return ["MultiDiscrete", space.nvec.tolist(), space.start.tolist()]
    if isinstance(space, spaces.MultiBinary):
        return ["MultiBinary", np.asarray(space.n).tolist()]
    return None


def _bound(values: Array) -> Any:
    return values.flat[0].item() if len(np.unique(values)) == 1 else values.tolist()


def _space(kind: str, *arguments: Any) -> spaces.Space[Any]:
    if kind in ("Dict", "Tuple"):
        inner = [(key, _space(*plain)) for key, plain in arguments[0]]
        return spaces.Dict(inner) if kind == "Dict" else spaces.Tuple(each for _, each in inner)
    if kind == "Box":
        low, high, shape, dtype = arguments
        return spaces.Box(np.full(shape, low, dtype), np.full(shape, high, dtype), dtype=dtype)
    if kind == "Discrete":
        return spaces.Discrete(arguments[0], start=arguments[1])
    if kind == "MultiDiscrete":
        return spaces.MultiDiscrete(arguments[0], start=arguments[1])
    return spaces.MultiBinary(arguments[0])
