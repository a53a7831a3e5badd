"""The type of a numpy array. Before numpy 2.3, a bare `np.ndarray` fails strict type checking."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
