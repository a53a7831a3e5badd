"""The types of numpy arrays. Before numpy 2.3, a bare `np.ndarray` fails strict type checking."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Arrays: TypeAlias = dict[str, Array]
